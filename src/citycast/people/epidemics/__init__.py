"""A stochastic SEIR epidemic in each zone, carried by the way people move (MSTDP's section V-F)."""
