import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import express, { type RequestHandler, type Router } from 'express';
import helmet from 'helmet';

export const securityHeaders: RequestHandler = helmet({
  contentSecurityPolicy: {
    useDefaults: false,
    directives: {
      defaultSrc: ["'none'"],
      scriptSrc: ["'self'"],
      workerSrc: ["'self'"],
      connectSrc: ["'self'"],
      // The editor and the component kit write style elements of their own.
      styleSrc: ["'self'", "'unsafe-inline'"],
      imgSrc: ["'self'", 'data:'],
      fontSrc: ["'self'", 'data:'],
      baseUri: ["'none'"],
      formAction: ["'self'"],
      frameAncestors: ["'none'"],
    },
  },
  // Under `no-referrer` a browser would send `Origin: null` even to the page's own origin.
  referrerPolicy: { policy: 'same-origin' },
  // It would bind every other port of this host to TLS too.
  strictTransportSecurity: false,
  xFrameOptions: { action: 'deny' },
});

/** The GUI's files. Any path that is not a file is a client-side route. */
export function createControlCenterRouter(): Router {
  const root = fileURLToPath(new URL('../../../gui/dist', import.meta.url));
  const router = express.Router();
  // The names of these files change with their content.
  router.use('/assets', express.static(join(root, 'assets'), { immutable: true, maxAge: '1y' }), (_request, response) =>
    response.sendStatus(404),
  );
  router.use(express.static(root, { index: false }));
  router.get(/^/, (_request, response) => {
    response.sendFile('index.html', { root, headers: { 'Cache-Control': 'no-cache' } }, (error) => {
      if (error && !response.headersSent)
        response.status(404).type('text').send('The Control Center has not been built. Run: npm run build\n');
    });
  });
  return router;
}
