//! Which mount targets a program may dial.
