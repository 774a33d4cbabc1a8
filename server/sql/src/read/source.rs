//! The batches of a scan, as an operator of DataFusion.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source::DataSource;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{
    EquivalenceProperties, LexOrdering, PhysicalExpr, PhysicalSortExpr,
};
use datafusion::physical_plan::common::compute_record_batch_statistics;
use datafusion::physical_plan::coop::cooperative;
use datafusion::physical_plan::execution_plan::SchedulingType;
use datafusion::physical_plan::memory::MemoryStream;
use datafusion::physical_plan::{DisplayFormatType, Partitioning};

use super::Pinned;
use super::access::Found;

/// Fewer rows are not worth a thread.
const PARTITION_ROWS: usize = 8192;

#[derive(Clone, Debug)]
pub(super) struct Source {
    label: String,
    schema: SchemaRef,
    /// Consecutive runs of the rows, so each is in `order`.
    partitions: Arc<Vec<Vec<RecordBatch>>>,
    order: Option<LexOrdering>,
    statistics: Arc<Statistics>,
    fetch: Option<usize>,
}

impl Source {
    pub fn new(pinned: &Pinned, columns: &[usize], found: Found) -> crate::Result<Self> {
        let schema = Arc::new(pinned.table.schema.project(columns)?);
        let order = if found.in_order {
            pinned.shared_order()?
        } else {
            &[]
        };
        let order = order.iter().map_while(|&(column, descending)| {
            let place = columns.iter().position(|&it| it == column)?;
            let column = Arc::new(Column::new(schema.field(place).name(), place));
            Some(PhysicalSortExpr::new(
                column,
                SortOptions {
                    descending,
                    nulls_first: false,
                },
            ))
        });
        let rows: usize = found.batches.iter().map(RecordBatch::num_rows).sum();
        let (name, version) = (pinned.table.table.name(), pinned.snapshot.version());
        let partitions = vec![found.batches];
        Ok(Self {
            label: format!(
                "table={name}, version={version}, {}, rows={rows}",
                found.way
            ),
            order: LexOrdering::new(order),
            statistics: Arc::new(compute_record_batch_statistics(&partitions, &schema, None)),
            partitions: Arc::new(partitions),
            schema,
            fetch: None,
        })
    }
}

impl DataSource for Source {
    fn open(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = MemoryStream::try_new(
            self.partitions[partition].clone(),
            self.schema.clone(),
            None,
        )?;
        Ok(Box::pin(cooperative(batches.with_fetch(self.fetch))))
    }

    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "{}, partitions={}",
            self.label,
            self.partitions.len()
        )?;
        self.order
            .iter()
            .try_for_each(|order| write!(formatter, ", order=[{order}]"))?;
        self.fetch
            .iter()
            .try_for_each(|fetch| write!(formatter, ", fetch={fetch}"))
    }

    fn repartitioned(
        &self,
        wanted: usize,
        _: usize,
        _: Option<LexOrdering>,
    ) -> Result<Option<Arc<dyn DataSource>>> {
        let batches = self.partitions.iter().flatten();
        let rows: usize = batches.clone().map(RecordBatch::num_rows).sum();
        let count = wanted.min(rows / PARTITION_ROWS);
        if count <= self.partitions.len() || self.fetch.is_some() {
            return Ok(None);
        }
        let (mut partitions, share, mut dealt) = (vec![Vec::new(); count], rows.div_ceil(count), 0);
        for batch in batches {
            let mut start = 0;
            while start < batch.num_rows() {
                let len = (batch.num_rows() - start).min(share - dealt % share);
                partitions[dealt / share].push(batch.slice(start, len));
                (start, dealt) = (start + len, dealt + len);
            }
        }
        Ok(Some(Arc::new(Self {
            partitions: Arc::new(partitions),
            ..self.clone()
        })))
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.partitions.len())
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new_with_orderings(self.schema.clone(), self.order.clone())
    }

    fn scheduling_type(&self) -> SchedulingType {
        SchedulingType::Cooperative
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let (statistics, partitions) = match partition {
            Some(it) => (
                compute_record_batch_statistics(&self.partitions[it..=it], &self.schema, None),
                1,
            ),
            None => (Statistics::clone(&self.statistics), self.partitions.len()),
        };
        Ok(Arc::new(match self.fetch {
            None => statistics,
            // The limit holds for each partition.
            fetch if partitions > 1 => statistics.with_fetch(fetch, 0, 1)?.to_inexact(),
            fetch => statistics.with_fetch(fetch, 0, 1)?,
        }))
    }

    fn with_fetch(&self, fetch: Option<usize>) -> Option<Arc<dyn DataSource>> {
        Some(Arc::new(Self {
            fetch,
            ..self.clone()
        }))
    }

    fn fetch(&self) -> Option<usize> {
        self.fetch
    }

    fn try_swapping_with_projection(
        &self,
        _: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
