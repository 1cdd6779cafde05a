//! Selects the virtual application network (VAN) of each Skupper endpoint, with no runtime.
