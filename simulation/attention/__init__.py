"""How consumers examine a slate."""

from simulation.core.plugins import import_modules

import_modules(__name__, __path__)
