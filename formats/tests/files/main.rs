//! Files in, rows out. Expected rows are written by hand as JSON.

mod columnar;
mod csv_layout;
mod csv_values;
mod follow;
mod json;
mod random;
mod support;
mod write;
