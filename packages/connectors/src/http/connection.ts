import type { Connection } from '../connector.ts';
import { formatStatus } from './incoming-response.ts';
import { HttpClient } from './client.ts';
import { connectionOptions } from './options.ts';
import { buildTargetUrl } from './url.ts';

export const httpConnection: Connection<typeof connectionOptions> = {
  type: 'http',
  description: 'A web service.',
  options: connectionOptions,
  async test(options, signal) {
    const client = new HttpClient(options);
    try {
      const { response, url } = await client.send({
        method: 'HEAD',
        url: buildTargetUrl(options),
        headers: {},
        privateHeaders: {},
        // A base URL seldom serves anything itself.
        accept: [301, 302, 303, 400, 404, 405, 501],
        signal,
      });
      await response.body.dump();
      return `${url.origin} answered HEAD with ${formatStatus(response)}`;
    } finally {
      await client.close();
    }
  },
};
