import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { Keyring } from '../security/keyring.ts';
import { startDiscoveryResponder, discoverControllers } from './discovery.ts';

const SECRET = 'a-cluster-secret-0123456789abcdefgh';
const keyring = new Keyring(SECRET);

/** Opens a multicast group on loopback, with a socket that records all its packets. */
async function startGroupRecorder() {
  const multicastAddress = '239.255.187.1';
  const recorder = createSocket({ type: 'udp4', reuseAddr: true });
  await once(recorder.bind(0, multicastAddress), 'listening');
  onTestFinished(() => void recorder.close());
  recorder.addMembership(multicastAddress, '127.0.0.1');
  recorder.setMulticastInterface('127.0.0.1');
  const packets = [];
  recorder.on('message', (packet) => packets.push(packet));
  const group = {
    multicastAddress,
    multicastPort: recorder.address().port,
    multicastTtl: 0,
    multicastInterface: '127.0.0.1',
  };
  return {
    group,
    recorder,
    packets,
    sendPacket: (packet) => recorder.send(packet, group.multicastPort, multicastAddress),
  };
}

test('a controller is found among noise, and the packets show neither the secret nor its address', async () => {
  const { group, packets, sendPacket } = await startGroupRecorder();
  const controller = await startDiscoveryResponder(group, keyring, '127.0.0.1:8020');
  for (const noise of ['', 'hello', Buffer.alloc(2000, 255)]) sendPacket(noise);
  await expect.poll(() => discoverControllers(group, keyring)).toEqual(['127.0.0.1:8020']);
  controller.close();
  const packetText = packets.map((packet) => `${packet}${Buffer.from(String(packet), 'base64url').toString()}`).join();
  expect(packetText).not.toMatch(new RegExp(`${SECRET}|127\\.0\\.0\\.1`));
});

test('a controller with another secret is not found', async () => {
  const { group } = await startGroupRecorder();
  const controller = await startDiscoveryResponder(group, new Keyring(`${SECRET}!`), '127.0.0.1:8020');
  expect(await discoverControllers(group, keyring)).toEqual([]);
  controller.close();
});

test('a replayed announcement is ignored by a later query', async () => {
  const { group, recorder, packets, sendPacket } = await startGroupRecorder();
  const controller = await startDiscoveryResponder(group, keyring, '127.0.0.1:8020');
  await expect.poll(() => discoverControllers(group, keyring)).toHaveLength(1);
  controller.close();
  const recorded = packets.splice(0);
  recorder.once('message', () => recorded.forEach(sendPacket));
  expect(await discoverControllers(group, keyring)).toEqual([]);
  expect(packets).toEqual(expect.arrayContaining(recorded));
});
