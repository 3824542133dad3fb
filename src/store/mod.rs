//! The log folder and its files.
