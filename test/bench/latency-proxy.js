// A TCP proxy to another port of this machine, which adds 1 ms of latency in each direction.
import { connect, createServer } from 'node:net';

const [port, targetHost, targetPort] = process.argv.slice(2);

function forward(from, to) {
  from.on('data', (chunk) => setTimeout(() => to.write(chunk), 1));
  from.on('error', () => {}).on('close', () => setTimeout(() => to.end(), 1));
}

createServer({ noDelay: true }, (clientSocket) => {
  const serverSocket = connect({ host: targetHost, port: Number(targetPort), noDelay: true });
  forward(clientSocket, serverSocket);
  forward(serverSocket, clientSocket);
}).listen(Number(port), '127.0.0.1');
