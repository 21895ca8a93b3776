import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';

const controller = process.env.YARDMASTER_URL ?? 'http://127.0.0.1:8080';

export default defineConfig({
  plugins: [react()],
  logLevel: 'warn',
  // monaco-yaml's worker imports a path that Monaco's `exports` map does not have.
  resolve: { alias: { 'monaco-editor/esm/vs': 'monaco-editor' } },
  worker: { format: 'es' },
  build: {
    // The content security policy takes fonts from files only.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    // The editor is one large chunk, loaded when a page first needs it.
    chunkSizeWarningLimit: 4000,
    // The graph library carries hints for React's compiler, which mean nothing in a bundle.
    rolldownOptions: { onwarn: (warning, warn) => warning.code === 'MODULE_LEVEL_DIRECTIVE' || warn(warning) },
  },
  server: { proxy: { '/api': { target: controller, changeOrigin: false } } },
});
