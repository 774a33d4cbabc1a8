//! SQL over snapshots of ticktable's tables, on DataFusion.
