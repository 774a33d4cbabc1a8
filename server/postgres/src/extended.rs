//! The extended protocol: statements are parsed, bound to values as portals, and executed.

use std::sync::Arc;

use pgwire::messages::data::ParameterDescription;
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, MESSAGE_TYPE_BYTE_SYNC, Parse,
    ParseComplete, TARGET_TYPE_BYTE_STATEMENT,
};
use ticktable_hub::limits::POSTGRES_STATEMENTS;

use crate::connection::Connection;
use crate::cursor::Formats;
use crate::error::{Error, Result, state};
use crate::plan::{Action, Plan};
use crate::portal::{Portal, Position};
use crate::request::{self, Request};
use crate::types::parameter;

impl Connection<'_> {
    pub fn statement(&self, name: &str) -> Result<Arc<Plan>> {
        self.statements.get(name).cloned().ok_or_else(|| {
            Error::new(
                state::UNDEFINED_STATEMENT,
                format!("there is no prepared statement {name:?}"),
            )
        })
    }

    /// The statement with no name is replaced.
    pub async fn on_parse(&mut self, parse: Parse) -> Result<()> {
        let name = parse.name.unwrap_or_default();
        if name.is_empty() {
            self.statements.remove("");
        } else if self.statements.contains_key(&name) {
            let cause = format!("prepared statement {name:?} exists already");
            return Err(Error::new(state::DUPLICATE_STATEMENT, cause));
        } else if self.statements.len() >= POSTGRES_STATEMENTS {
            return Err(Error::too_many("prepared statements", POSTGRES_STATEMENTS));
        }
        let mut requests = request::parse(&parse.query)?;
        if requests.len() > 1 {
            return Err(Error::new(
                state::SYNTAX,
                "only one statement can be prepared at a time",
            ));
        }
        let request = requests.pop().unwrap_or(Request::Empty);
        let plan = self.plan(request, &parse.type_oids).await?;
        self.statements.insert(name, plan.into());
        self.wire.put(ParseComplete::new())
    }

    pub async fn on_bind(&mut self, bind: Bind) -> Result<()> {
        let plan = self.statement(&bind.statement_name.unwrap_or_default())?;
        let (given, needed) = (bind.parameters.len(), plan.parameters.len());
        if given != needed {
            let cause = format!("the statement takes {needed} parameters, and {given} are given");
            return Err(Error::protocol(cause));
        }
        let formats = Formats::new(bind.parameter_format_codes, given)?;
        let values = (0..given).map(|index| {
            let (bytes, kind) = (bind.parameters[index].as_deref(), &plan.parameters[index]);
            let value = parameter(bytes, kind, formats.is_binary(index));
            value.map_err(|error| error.within(format_args!("parameter ${}", index + 1)))
        });
        let values: Vec<_> = values.collect::<Result<_>>()?;
        let columns = plan.described().unwrap_or_default().len();
        let formats = Formats::new(bind.result_column_format_codes, columns)?;
        let portal = Portal::new(self.scaled(plan, &values).await?, values, formats);
        self.add_portal(bind.portal_name.unwrap_or_default(), portal)?;
        self.wire.put(BindComplete::new())
    }

    pub fn on_describe(&mut self, describe: Describe) -> Result<()> {
        let name = describe.name.unwrap_or_default();
        if describe.target_type == TARGET_TYPE_BYTE_STATEMENT {
            let plan = self.statement(&name)?;
            let types = plan.parameters.iter().map(|it| it.oid()).collect();
            self.wire.put(ParameterDescription::new(types))?;
            return self.describe(plan.described(), &Formats::default());
        }
        let portal = self.take_portal(&name)?;
        self.describe(portal.plan.described(), &portal.formats)?;
        self.portals.insert(name, portal);
        Ok(())
    }

    pub async fn on_execute(&mut self, execute: Execute) -> Result<()> {
        let name = execute.name.unwrap_or_default();
        let mut portal = self.take_portal(&name)?;
        let is_write = matches!(&portal.plan.action, Action::Sql(it) if it.command().is_some());
        // No answer is due before the next message, so this cannot wait for ever.
        let position = match is_write && self.wire.peek().await? != MESSAGE_TYPE_BYTE_SYNC {
            true => Position::NotLast,
            false => Position::Last,
        };
        let limit = u64::try_from(execute.max_rows)
            .ok()
            .filter(|&rows| rows > 0);
        self.execute(&mut portal, limit.unwrap_or(u64::MAX), position)
            .await?;
        self.portals.entry(name).or_insert(portal);
        Ok(())
    }

    pub fn on_close(&mut self, close: Close) -> Result<()> {
        let name = close.name.unwrap_or_default();
        match close.target_type {
            TARGET_TYPE_BYTE_STATEMENT => drop(self.statements.remove(&name)),
            _ => drop(self.portals.remove(&name)),
        }
        self.wire.put(CloseComplete::new())
    }
}
