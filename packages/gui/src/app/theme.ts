import { createTheme, type CSSVariablesResolver } from '@mantine/core';

/** The palette is defined in `colors.css`. This maps Mantine's variables to it. */
export const theme = createTheme({
  fontFamily: '"IBM Plex Sans Variable", system-ui, sans-serif',
  fontFamilyMonospace: '"IBM Plex Mono", ui-monospace, monospace',
  fontSizes: { xs: '0.75rem', sm: '0.8125rem', md: '0.875rem', lg: '1rem', xl: '1.25rem' },
  defaultRadius: 5,
  cursorType: 'pointer',
  respectReducedMotion: true,
  primaryColor: 'steel',
  primaryShade: 7,
  colors: {
    // prettier-ignore
    steel: ['#edf4fa', '#d8e7f3', '#b0cee7', '#8dbbe0', '#6aa3d2', '#4a88bd', '#3273a9', '#245f91', '#1c4e78', '#163d5e'],
    // prettier-ignore
    red: ['#fdf0ee', '#fadcd8', '#f5b8b0', '#ff9a8f', '#ee7669', '#dd5547', '#c93d2f', '#b32d20', '#962419', '#791d14'],
    // prettier-ignore
    dark: ['#dfe5ea', '#bcc6cf', '#98a5b1', '#74828f', '#35424f', '#2b3642', '#1f2933', '#182029', '#11181f', '#0c1117'],
  },
  components: {
    Button: { defaultProps: { size: 'xs', variant: 'default', fz: 'sm', fw: 500 } },
    ActionIcon: { defaultProps: { variant: 'subtle', color: 'gray' } },
    SegmentedControl: { defaultProps: { size: 'xs', withItemsBorders: false } },
    Switch: { defaultProps: { withThumbIndicator: false } },
    Modal: { defaultProps: { closeButtonProps: { 'aria-label': 'Close' }, transitionProps: { duration: 0 } } },
    Menu: { defaultProps: { shadow: 'md', position: 'bottom-end', transitionProps: { duration: 0 } } },
  },
});

const shared = {
  '--mantine-color-text': 'var(--text)',
  '--mantine-color-body': 'var(--surface)',
  '--mantine-color-dimmed': 'var(--text-muted)',
  '--mantine-color-placeholder': 'var(--text-muted)',
  '--mantine-color-anchor': 'var(--link)',
  '--mantine-color-error': 'var(--error)',
  '--mantine-color-default-border': 'var(--border-strong)',
};

export const cssVariables: CSSVariablesResolver = () => ({ variables: {}, light: shared, dark: shared });
