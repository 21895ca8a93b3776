import { useDocumentTitle } from '@mantine/hooks';
import { type CSSProperties, type ReactNode, useId } from 'react';
import { Link, NavLink } from 'react-router';

interface PageLink {
  label: string;
  to: string;
}

interface PageProps {
  title: string;
  parent?: PageLink;
  /** Rendered after the title, such as a status. */
  titleSuffix?: ReactNode;
  actions?: ReactNode;
  tabs?: PageLink[];
  children: ReactNode;
}

export function Page({ title, parent, titleSuffix, actions, tabs, children }: PageProps): ReactNode {
  useDocumentTitle(`${title} · Yardmaster`);
  return (
    <div className="page">
      <div className="page-head">
        {parent && (
          <Link className="page-parent" to={parent.to}>
            {parent.label} /
          </Link>
        )}
        <h1>{title}</h1>
        {titleSuffix}
        <div className="actions">{actions}</div>
      </div>
      {tabs && (
        <nav className="tabs" aria-label={title}>
          {tabs.map(({ label, to }) => (
            <NavLink key={to} to={to} end>
              {label}
            </NavLink>
          ))}
        </nav>
      )}
      {children}
    </div>
  );
}

interface PanelProps {
  title?: string;
  note?: ReactNode;
  actions?: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Panel({ title, note, actions, className = '', children }: PanelProps): ReactNode {
  const id = useId();
  return (
    <section className={`panel ${className}`} aria-labelledby={title && id}>
      {title && (
        <div className="panel-head">
          <h2 id={id}>{title}</h2>
          <span className="muted">{note}</span>
          <div className="actions">{actions}</div>
        </div>
      )}
      {children}
    </section>
  );
}

/** Columns with the width `ratios`, stacked on a narrow screen. */
export function Columns({ ratios = [1, 1], children }: { ratios?: number[]; children: ReactNode }): ReactNode {
  const style = { '--columns': ratios.map((ratio) => `minmax(0, ${ratio}fr)`).join(' ') } as CSSProperties;
  return (
    <div className="columns" style={style}>
      {children}
    </div>
  );
}

/** Labelled values in a row. Empty values are omitted. */
export function DescriptionList({ items }: { items: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="description-list">
      {Object.entries(items)
        .filter(([, value]) => Boolean(value) || value === 0)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
