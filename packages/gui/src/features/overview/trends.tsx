import '@mantine/charts/styles.css';
import { AreaChart } from '@mantine/charts';
import { SegmentedControl } from '@mantine/core';
import type { Series, SeriesRange } from '@yardmaster/api';
import { memo, type ReactNode } from 'react';
import { SLOW_POLL_INTERVAL_MS, useApi } from '../../api/queries.ts';
import { useFilters } from '../../components/filters.tsx';
import { Panel } from '../../components/page.tsx';
import { formatCount, formatDuration, formatLocalTime, formatCompact } from '../../components/format.ts';
import { QueryResult } from '../../components/query-states.tsx';

const RANGES: SeriesRange[] = ['15m', '1h', '6h', '24h', '7d'];

interface TrendProps {
  title: string;
  /** The headline value, which `caption` explains. */
  figure: string;
  caption: string;
  points: object[];
  lines: { name: string; label: string; color: string }[];
  format: (value: number) => string;
  isInteger?: boolean;
  /** The series has gaps, so isolated values need dots to be visible. */
  sparse?: boolean;
  days: boolean;
}

function Trend({
  title,
  figure,
  caption,
  points,
  lines,
  format,
  isInteger,
  sparse = false,
  days,
}: TrendProps): ReactNode {
  return (
    <figure className="trend">
      <figcaption>
        <span className="muted">{title}</span>
        <span>
          <strong>{figure}</strong> <span className="muted">{caption}</span>
        </span>
      </figcaption>
      <AreaChart
        h={136}
        data={points}
        dataKey="time"
        series={lines}
        valueFormatter={format}
        curveType="linear"
        connectNulls={false}
        withDots={sparse}
        dotProps={{ r: 1.25, strokeWidth: 0 }}
        withGradient={false}
        fillOpacity={0.12}
        strokeWidth={1.5}
        strokeDasharray="0"
        tickLine="none"
        gridColor="var(--border)"
        textColor="var(--text-muted)"
        xAxisProps={{
          minTickGap: 44,
          tickFormatter: (time: string) => (days ? time.slice(5, 10) : time.slice(11, 16)),
        }}
        yAxisProps={{ width: 70, tickCount: 3, allowDecimals: !isInteger }}
        areaChartProps={{ title, margin: { top: 8, bottom: 4 } }}
      />
    </figure>
  );
}

const Charts = memo(function Charts({ series, days }: { series: Series; days: boolean }): ReactNode {
  const points = series.points.map((point) => ({
    ...point,
    time: formatLocalTime(point.at),
    rate: (point.succeeded + point.failed) / series.stepSeconds,
  }));
  const last = points.at(-1);
  const latency = points.findLast(({ latencyP95Ms }) => latencyP95Ms !== null)?.latencyP95Ms;
  const hasLatency = (index: number): boolean => points[index]?.latencyP95Ms != null;
  const shared = { points, days };
  return (
    <div className="trends">
      <Trend
        {...shared}
        title="Throughput"
        figure={formatCompact(last?.rate ?? 0)}
        caption="jobs a second"
        lines={[{ name: 'rate', label: 'Jobs a second', color: 'var(--success)' }]}
        format={formatCompact}
      />
      <Trend
        {...shared}
        title="Latency"
        sparse={points.some((_, index) => hasLatency(index) && !hasLatency(index - 1) && !hasLatency(index + 1))}
        figure={latency == null ? '–' : formatDuration(latency)}
        caption="95th percentile"
        lines={[
          { name: 'latencyP95Ms', label: '95th percentile', color: 'var(--info)' },
          { name: 'latencyP50Ms', label: 'Median', color: 'var(--neutral)' },
        ]}
        format={(ms) => (ms < 60_000 ? formatDuration(ms) : `${formatCompact(ms / 60_000)} min`)}
        isInteger
      />
      <Trend
        {...shared}
        title="Backlog"
        figure={last?.backlog == null ? '–' : formatCount(last.backlog)}
        caption="queued or running"
        lines={[{ name: 'backlog', label: 'Jobs', color: 'var(--warning-indicator)' }]}
        format={formatCompact}
        isInteger
      />
      <Trend
        {...shared}
        title="Failures"
        figure={formatCount(points.reduce((sum, { failed }) => sum + failed, 0))}
        caption="in this range"
        lines={[{ name: 'failed', label: 'Failed jobs', color: 'var(--error)' }]}
        format={formatCompact}
        isInteger
      />
    </div>
  );
});

export default function Trends(): ReactNode {
  const [filters, change] = useFilters(['range']);
  const range = RANGES.find((known) => known === filters.range) ?? '15m';
  const query = useApi('GET /series', { query: { range }, refetchInterval: SLOW_POLL_INTERVAL_MS, keepPrevious: true });
  return (
    <Panel
      title="Trends"
      actions={
        <SegmentedControl aria-label="Range" data={RANGES} value={range} onChange={(range) => change({ range })} />
      }
    >
      <QueryResult query={query}>{(series) => <Charts series={series} days={range === '7d'} />}</QueryResult>
    </Panel>
  );
}
