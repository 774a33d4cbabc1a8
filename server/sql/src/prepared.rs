//! Statements that are planned once and run many times.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{ShowStatementOptions, Statement};

use crate::error::{Result, refuse};
use crate::kept::KeptPlan;
use crate::lookup::Lookup;
use crate::output::Command;
use crate::parse::parse_one;
use crate::plan::Planner;
use crate::read::provider::StoreTable;
use crate::session::Session;
use crate::values::{cast, cast_unrounded, nullable};
use crate::write::ddl::Definition;
use crate::write::dml::Write;

pub(crate) enum Action {
    Query(Box<LogicalPlan>),
    Write(Box<Write>),
    Define(Box<Definition>),
}

/// A statement's plan, which holds for as long as its tables keep their columns.
pub(crate) struct Planned {
    pub action: Action,
    pub tables: Vec<Arc<StoreTable>>,
    pub lookup: Option<Arc<Lookup>>,
    parameters: Vec<Option<DataType>>,
    _files: Arc<MemoryReservation>,
}

impl Planned {
    async fn new(
        session: &Session,
        statement: &Statement,
        parameters: Vec<Option<DataType>>,
    ) -> Result<Self> {
        match Self::by(Planner::new(session, parameters.clone())?, statement).await {
            // A query that groups by a table's key may select the table's other columns.
            Err(error) if error.to_string().contains("must appear in the GROUP BY") => {
                let mut planner = Planner::new(session, parameters)?;
                planner.declares_keys = true;
                Self::by(planner, statement).await
            }
            planned => planned,
        }
    }

    async fn by(mut planner: Planner<'_>, statement: &Statement) -> Result<Self> {
        let action = match planner.session.rewrite(statement.clone()) {
            it @ (Statement::Query(_)
            | Statement::Explain { .. }
            | Statement::ExplainTable { .. }) => {
                Action::Query(planner.plan(it, None).await?.into())
            }
            Statement::ShowTables {
                show_options:
                    ShowStatementOptions {
                        show_in: None,
                        filter_position: None,
                        ..
                    },
                ..
            } => {
                let list = parse_one("SELECT name FROM system.tables ORDER BY name")?;
                Action::Query(planner.plan(list, None).await?.into())
            }
            it @ (Statement::Insert(_)
            | Statement::Update(_)
            | Statement::Delete(_)
            | Statement::Truncate(_)) => Action::Write(Write::plan(&mut planner, it).await?.into()),
            other => Action::Define(Definition::plan(&mut planner, other).await?.into()),
        };
        let lookup = match &action {
            Action::Query(plan) => Lookup::of(plan, &planner.tables).map(Arc::new),
            _ => None,
        };
        Ok(Self {
            action,
            tables: planner.tables,
            lookup,
            parameters: planner.parameters,
            _files: planner.memory,
        })
    }

    /// The analyser may change a type, as where the sides of a UNION differ.
    fn schema(&self, session: &Session) -> Result<Option<SchemaRef>> {
        let plan = match (&self.action, &self.lookup) {
            (_, Some(lookup)) => return Ok(Some(lookup.schema.clone())),
            (Action::Query(plan), _) => Some(&**plan),
            (Action::Write(write), _) => write.returning.as_ref(),
            (Action::Define(_), _) => None,
        };
        plan.map(|plan| result_schema(session, plan)).transpose()
    }
}

pub(crate) fn result_schema(session: &Session, plan: &LogicalPlan) -> Result<SchemaRef> {
    let state = &session.planning()?.state;
    let analysed =
        state
            .analyzer()
            .execute_and_check(plan.clone(), state.config_options(), |_, _| {})?;
    Ok(nullable(analysed.schema().as_arrow()))
}

struct Shared {
    statement: Statement,
    parameter_types: Vec<DataType>,
    schema: Option<SchemaRef>,
    command: Option<Command>,
    planned: KeptPlan,
}

/// A planned statement. It holds no version of any table, and is cheap to clone.
#[derive(Clone)]
pub struct Prepared(Arc<Shared>);

impl Prepared {
    pub(crate) async fn new(
        session: &Session,
        statement: Statement,
        declared: &[Option<DataType>],
    ) -> Result<Self> {
        let declared = declared
            .iter()
            .map(|it| it.clone().filter(|it| !it.is_null()));
        let declared: Vec<_> = declared.collect();
        let mut planned = Planned::new(session, &statement, declared.clone()).await?;
        let types = planned
            .parameters
            .iter()
            .map(|it| it.clone().unwrap_or(DataType::Utf8));
        let parameter_types: Vec<_> = types.collect();
        let settled: Vec<_> = parameter_types.iter().cloned().map(Some).collect();
        if settled != declared && planned.lookup.is_none() {
            // The types of the results may depend on those that were found for the parameters.
            planned = Planned::new(session, &statement, settled).await?;
        }
        Ok(Self(Arc::new(Shared {
            statement,
            parameter_types,
            schema: planned.schema(session)?,
            command: match &planned.action {
                Action::Query(_) => None,
                Action::Write(write) => Some(write.command),
                Action::Define(definition) => Some(definition.command()),
            },
            planned: session.engine().tables.plans.keep(planned),
        })))
    }

    /// The types of `$1`, `$2` and so on. One that nothing tells is text.
    pub fn parameter_types(&self) -> &[DataType] {
        &self.0.parameter_types
    }

    /// The columns of its rows, if it gives any.
    pub fn schema(&self) -> Option<&SchemaRef> {
        self.0.schema.as_ref()
    }

    /// What it does, unless it only reads.
    pub fn command(&self) -> Option<Command> {
        self.0.command
    }

    pub(crate) fn planned(&self) -> Option<Arc<Planned>> {
        self.0.planned.get()
    }

    /// Its plan, made again if a table has changed its columns or was dropped.
    pub(crate) async fn current(&self, session: &Session) -> Result<Arc<Planned>> {
        if let Some(planned) = self.planned()
            && planned.tables.iter().all(|table| table.is_current())
        {
            return Ok(planned);
        }
        let types = self.parameter_types().iter().cloned().map(Some).collect();
        let planned = Arc::new(Planned::new(session, &self.0.statement, types).await?);
        if planned.schema(session)? != self.0.schema {
            refuse!(
                Unsupported,
                "the columns of the statement's result have changed; prepare it again"
            );
        }
        self.0.planned.set(planned.clone());
        Ok(planned)
    }

    /// Gives each value the type of its parameter.
    pub(crate) fn bind(&self, mut values: Vec<ScalarValue>) -> Result<Vec<ScalarValue>> {
        let types = self.parameter_types();
        if values.len() != types.len() {
            let (wanted, given) = (types.len(), values.len());
            refuse!(
                Invalid,
                "the statement takes {wanted} parameters, but was given {given}"
            );
        }
        for (index, (value, to)) in values.iter_mut().zip(types).enumerate() {
            if value.data_type() != *to {
                let named =
                    |error: crate::Error| error.within(format_args!("parameter ${}", index + 1));
                *value = convert(value, to).map_err(named)?;
            }
        }
        Ok(values)
    }
}

/// Rounding a parameter would change which rows it matches.
fn convert(value: &ScalarValue, to: &DataType) -> Result<ScalarValue> {
    if let DataType::Decimal128(_, scale) = to
        && let Some(text) = value.try_as_str().flatten()
        && let Some((_, fraction)) = text.split_once('.')
        && fraction.trim_end_matches('0').len() as i64 > i64::from(*scale)
    {
        refuse!(
            InvalidData,
            "{text} does not fit {}",
            ticktable::type_name(to)
        );
    }
    let given = value.to_array()?;
    let converted = if to.is_floating() {
        cast(&given, to)?
    } else {
        cast_unrounded(&given, to)?
    };
    Ok(ScalarValue::try_from_array(&converted, 0)?)
}
