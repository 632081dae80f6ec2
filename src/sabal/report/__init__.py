"""The summary table and the page. No torch."""
