export { connect, type Body, type Client, type ConnectOptions, type Job, type SubmitOptions } from './client.ts';
export { YardmasterError } from './errors.ts';
