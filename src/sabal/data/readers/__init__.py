"""How each task's labels are read from a table, and chosen among."""

from sabal.config.tasks import MULTI_LABEL, REGRESSION, SINGLE_LABEL
from sabal.data.readers.classes import ClassReader
from sabal.data.readers.marks import MarkReader
from sabal.data.readers.numbers import NumberReader
from sabal.data.readers.reader import Reader

READERS: dict[str, Reader] = {SINGLE_LABEL: ClassReader(), MULTI_LABEL: MarkReader(), REGRESSION: NumberReader()}
