import { afterAll } from 'vitest';
import { rows } from './compare-throughput.ts';
import './filesystems.ts';
import './services.ts';

afterAll(() => {
  const head = ['connector', 'payloads', 'bare library', 'Yardmaster', 'bare', 'ratio'];
  const table = [head, ['---', '---', '---', '---:', '---:', '---:'], ...rows];
  console.log(`\n\n${table.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}\n`);
});
