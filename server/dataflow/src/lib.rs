//! Logical plans of DataFusion, maintained by differential dataflow.
