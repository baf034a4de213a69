"""What every room uses: checks, text, chunks, the batch loop, and the units that are resampled."""

from bootstats.core.checks import (
    Array,
    check_count,
    check_flag,
    check_option,
    correcting,
    is_internal,
    listing,
    unknown,
    warn,
)
from bootstats.core.chunks import CACHE_CELLS, blocks, by_size, moments, product
from bootstats.core.engine import Engine, Purpose, one_blas_thread, read_seed, stream
from bootstats.core.muting import muted
from bootstats.core.progress import WithBars, one_bar, with_bar
from bootstats.core.text import distinct, flat_labels, label_text
from bootstats.core.units import Dependence, Groups, Units
