import '@fontsource-variable/ibm-plex-sans/wght.css';
import '@fontsource/ibm-plex-mono/latin-400.css';
import '@mantine/core/styles.css';
import './app/colors.css';
import './components/components.css';
import { MantineProvider } from '@mantine/core';
import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { RouterProvider } from 'react-router/dom';
import { queryClient } from './api/queries.ts';
import { AuthGuard } from './app/auth-guard.tsx';
import { router } from './app/router.tsx';
import { finishSignIn } from './app/single-sign-on.tsx';
import { cssVariables, theme } from './app/theme.ts';

await finishSignIn((page) => router.navigate(page, { replace: true }));

createRoot(document.getElementById('root')!).render(
  <MantineProvider theme={theme} cssVariablesResolver={cssVariables} defaultColorScheme="auto">
    <QueryClientProvider client={queryClient}>
      <AuthGuard>
        <RouterProvider router={router} />
      </AuthGuard>
    </QueryClientProvider>
  </MantineProvider>,
);
