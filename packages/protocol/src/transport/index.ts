export * from './message-socket.ts';
export * from './cluster-transport.ts';
export * from './versions.ts';
