"""From a folder, an archive, a table or a download to a list of labelled images."""
