// The image's health check, which has no curl. It exits with 0 if the node in this container is ready.
const { YARDMASTER_HOST: host, YARDMASTER_HTTP_PORT: port, YARDMASTER_TLS_CERT: certificate } = process.env;
const { get } = await import(certificate ? 'node:https' : 'node:http');

// A certificate names the node as others see it, and this call sends nothing.
const request = { host: host === '0.0.0.0' ? '127.0.0.1' : host, port, path: '/health', rejectUnauthorized: false };
get(request, (answer) => {
  process.exitCode = answer.statusCode === 200 ? 0 : 1;
  answer.pipe(process.stdout);
}).on('error', (error) => {
  process.exitCode = 1;
  console.log(error.message);
});
