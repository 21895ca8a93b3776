export { startController } from './controller.ts';
