import { connect } from 'node:net';

/** Opens a raw TCP connection and sends `head`. `closed` resolves with all received text. */
export function openRawConnection(url: string, head = '') {
  const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
  let received = '';
  socket.on('data', (data) => (received += data)).write(head);
  return {
    socket,
    getReceived: () => received,
    closed: new Promise<string>((resolve) => socket.on('close', () => resolve(received))),
  };
}
