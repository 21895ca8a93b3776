import dagre from '@dagrejs/dagre';
import { useElementSize } from '@mantine/hooks';
import { Controls, Handle, MarkerType, type Node, type NodeProps, Position, ReactFlow } from '@xyflow/react';
import { type ReactNode, useMemo } from 'react';
import { Link } from 'react-router';
import '@xyflow/react/base.css';
import './graph.css';

export interface GraphNode {
  id: string;
  to: string;
  title: string;
  state: ReactNode;
  /** The left and right text of the second line. */
  notes: [ReactNode, ReactNode];
  current?: boolean;
}

export interface GraphEdge {
  from: string;
  to: string;
  label?: string;
  dashed?: boolean;
}

const NODE_SIZE = { width: 232, height: 52 };

function CardNode({ data: { card } }: NodeProps<Node<{ card: GraphNode }>>): ReactNode {
  return (
    <>
      <Handle type="target" position={Position.Left} isConnectable={false} />
      <Link className="card graph-card nopan" to={card.to} aria-current={card.current}>
        <span>
          <strong className="truncate">{card.title}</strong>
          {card.state}
        </span>
        <span className="muted">
          <span className="truncate">{card.notes[0]}</span>
          <span className="truncate">{card.notes[1]}</span>
        </span>
      </Link>
      <Handle type="source" position={Position.Right} isConnectable={false} />
    </>
  );
}

const NODE_TYPES = { card: CardNode };
const FIT_VIEW_OPTIONS = { maxZoom: 1, padding: { x: '48px', y: '16px' } } as const;

function computeLayout(ids: string[], arrows: GraphEdge[]): { height: number; positions: { x: number; y: number }[] } {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: 'LR', nodesep: 14, ranksep: arrows.some(({ label }) => label) ? 110 : 56 });
  // Numbers as keys, since the layout keeps them in plain objects and a name may be `constructor`.
  const keys = new Map(ids.map((id, index) => [id, String(index)]));
  for (const key of keys.values()) graph.setNode(key, { ...NODE_SIZE });
  // The layout stacks siblings from the bottom up.
  for (const { from, to } of arrows.toReversed()) graph.setEdge(keys.get(from)!, keys.get(to)!, {});
  dagre.layout(graph);
  const positions = [...keys.values()].map((key) => graph.node(key) as { x: number; y: number });
  return { height: (graph.graph() as { height: number }).height, positions };
}

/** A left-to-right directed graph. Both ends of every arrow must be in `cards`. */
export default function Graph({
  cards,
  arrows,
  maxHeight,
}: {
  cards: GraphNode[];
  arrows: GraphEdge[];
  maxHeight: number;
}): ReactNode {
  // `fitView` applies only on mount, so the graph is remounted when its width or shape changes.
  const container = useElementSize<HTMLDivElement>();
  const ids = cards.map(({ id }) => id);
  const shape = JSON.stringify([ids, arrows]);
  const { height, positions } = useMemo(() => computeLayout(ids, arrows), [shape]);
  const nodes = cards.map((card, index) => ({
    id: card.id,
    type: 'card',
    data: { card },
    position: { x: positions[index]!.x - NODE_SIZE.width / 2, y: positions[index]!.y - NODE_SIZE.height / 2 },
    ...NODE_SIZE,
    measured: NODE_SIZE,
  }));
  const edges = arrows.map(({ from, to, label, dashed }, index) => ({
    id: String(index),
    source: from,
    target: to,
    label,
    style: dashed ? { strokeDasharray: '4 4' } : undefined,
    markerEnd: { type: MarkerType.ArrowClosed, color: 'var(--neutral)' },
  }));
  return (
    <div ref={container.ref} className="graph" style={{ height: Math.min(Math.max(height + 56, 120), maxHeight) }}>
      <ReactFlow
        key={`${container.width} ${shape}`}
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        fitView
        fitViewOptions={FIT_VIEW_OPTIONS}
        minZoom={0.2}
        nodesDraggable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        zoomOnScroll={false}
        preventScrolling={false}
        proOptions={{ hideAttribution: true }}
      >
        <Controls showInteractive={false} fitViewOptions={FIT_VIEW_OPTIONS} />
      </ReactFlow>
    </div>
  );
}
