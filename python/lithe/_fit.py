from lithe._generated.fit import fit as fit
from lithe._generated.history import History as History
