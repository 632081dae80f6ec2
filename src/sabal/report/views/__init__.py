"""What the page shows of one model's answers on the test images, for each task."""

from sabal.config.tasks import MULTI_LABEL, REGRESSION, SINGLE_LABEL
from sabal.report.views.classes import ClassView
from sabal.report.views.labels import LabelView
from sabal.report.views.numbers import NumberView
from sabal.report.views.view import View

VIEWS: dict[str, type[View]] = {SINGLE_LABEL: ClassView, MULTI_LABEL: LabelView, REGRESSION: NumberView}
