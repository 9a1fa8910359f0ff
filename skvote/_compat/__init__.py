"""Register, on import, the upgrades that load objects pickled by earlier releases."""

from .._utils.stored import UPGRADES
from .format_1 import FROM_1
from .format_2 import FROM_2
from .format_3 import FROM_3
from .format_4 import FROM_4
from .paths import restore_old_paths

UPGRADES.update({1: FROM_1, 2: FROM_2, 3: FROM_3, 4: FROM_4})
restore_old_paths()
