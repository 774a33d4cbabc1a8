//! What DataFusion's planner may ask about: the tables that were resolved, and the functions.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::{TableFunctionArgs, TableProvider};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, TableReference};
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::planner::{
    ContextProvider, ExprPlanner, RelationPlanner, TypePlanner,
};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    AggregateUDF, Expr, HigherOrderUDF, ScalarUDF, TableSource, WindowUDF,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::sql::planner::{NullOrdering, ParserOptions, SqlToRel};

use super::no_such_table;
use crate::error::error;

/// A session's functions, rules and catalog.
pub(crate) struct Planning {
    pub state: SessionState,
    types: Option<Arc<dyn TypePlanner>>,
}

impl Planning {
    pub fn new(state: SessionState) -> Self {
        let types = SessionStateBuilder::new_from_existing(state.clone())
            .type_planner()
            .take();
        Self { state, types }
    }
}

pub(crate) struct Context {
    pub planning: Arc<Planning>,
    pub tables: HashMap<TableReference, Arc<dyn TableProvider>>,
}

impl Context {
    pub fn translator(&self) -> SqlToRel<'_, Self> {
        // Nulls come last, as in a sorted table.
        let options = ParserOptions::new()
            .with_map_string_types_to_utf8view(false)
            .with_default_null_ordering(NullOrdering::NullsLast);
        SqlToRel::new_with_options(self, options)
    }

    fn state(&self) -> &SessionState {
        &self.planning.state
    }
}

impl ContextProvider for Context {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        let table = self.tables.get(&name).cloned();
        Ok(provider_as_source(
            table.ok_or_else(|| no_such_table(name.table()))?,
        ))
    }

    fn get_table_function_source(
        &self,
        name: &str,
        args: Vec<Expr>,
    ) -> Result<Arc<dyn TableSource>> {
        let function = self
            .state()
            .table_functions()
            .get(&name.to_ascii_lowercase());
        let unknown = || error!(UndefinedFunction, "there is no table function {name:?}");
        let simplifier = ExprSimplifier::new(SimplifyContext::builder().build());
        let constant =
            |argument| simplifier.simplify(simplifier.coerce(argument, &DFSchema::empty())?);
        let arguments = args.into_iter().map(constant).collect::<Result<Vec<_>>>()?;
        let arguments = TableFunctionArgs::new(&arguments, self.state());
        let table = function
            .ok_or_else(unknown)?
            .create_table_provider_with_args(arguments)?;
        Ok(provider_as_source(table))
    }

    fn create_cte_work_table(&self, name: &str, schema: SchemaRef) -> Result<Arc<dyn TableSource>> {
        Ok(provider_as_source(Arc::new(CteWorkTable::new(
            name, schema,
        ))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        self.state().expr_planners()
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        self.state().relation_planners()
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        self.planning.types.clone()
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.state().scalar_functions().get(name).cloned()
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        self.state().higher_order_functions().get(name).cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.state().aggregate_functions().get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.state().window_functions().get(name).cloned()
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.state().config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        self.state().scalar_functions().keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        self.state()
            .higher_order_functions()
            .keys()
            .cloned()
            .collect()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.state().aggregate_functions().keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        self.state().window_functions().keys().cloned().collect()
    }
}
