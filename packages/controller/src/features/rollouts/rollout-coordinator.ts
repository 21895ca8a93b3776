import { InterruptibleTimer, type Node } from '@yardmaster/node';
import { isPresent, getErrorMessage, getMonotonicMs } from '@yardmaster/protocol';
import type { Member, Rollout, RolloutPlan, RolloutStep } from '@yardmaster/store';
import type { LeaderService } from '../../leader-service.ts';

const BUSY_POLL_INTERVAL_MS = 50;
/** `startRollout` wakes the loop. Polling finds a rollout whose commit acknowledgement was lost. */
const IDLE_POLL_INTERVAL_MS = 5000;

type StepResult = 'done' | { error: string } | undefined;

function formatTitle({ command }: RolloutPlan): string {
  return command === null ? 'the rolling restart' : `the command ${command}`;
}

/**
 * Drives the steps of rollouts during one epoch. All progress is in the database, so the next leader resumes
 * where this one stops; only the timeouts restart.
 */
export class RolloutCoordinator implements LeaderService {
  #node: Node;
  #timer = new InterruptibleTimer();
  /** The last observed phase of each active step, and the monotonic time at which it began. */
  #phases = new Map<string, { phase: string; since: number }>();
  readonly #writer: string;
  readonly #broadcastRefresh: () => void;

  constructor(node: Node, writer: string, broadcastRefresh: () => void) {
    this.#node = node;
    this.#writer = writer;
    this.#broadcastRefresh = broadcastRefresh;
  }

  start(signal: AbortSignal): void {
    signal.addEventListener('abort', () => this.#timer.wake());
    void this.#runLoop(signal);
  }

  /** Returns the rollout's id, or `undefined` if `plan` is a restart and another restart is running. */
  async startRollout(plan: RolloutPlan, members: Member[]): Promise<number | undefined> {
    const node = this.#node;
    const ordered = members.toSorted((a, b) => this.#getRank(a.name, a.role) - this.#getRank(b.name, b.role));
    const id = await node.store.rollouts.create(this.#writer, plan, ordered);
    if (id !== undefined) node.recordEvent('rollout', `${plan.author} started ${formatTitle(plan)}`);
    this.#timer.wake();
    return id;
  }

  #getRank(name: string, role: Member['role']): number {
    return name === this.#node.name ? 2 : Number(role === 'controller');
  }

  async #runLoop(signal: AbortSignal): Promise<void> {
    const { store, log } = this.#node;
    while (!signal.aborted) {
      let isBusy = true;
      try {
        const running = await store.rollouts.list({ running: true });
        isBusy = running.length > 0;
        // Read after the rollouts, so that a node's row is never older than its step.
        const members = isBusy ? await store.nodes.list() : [];
        for (const rollout of running) await this.#advance(rollout, members);
        if (!isBusy) this.#phases.clear();
      } catch (error) {
        log.debug(`cannot carry a rollout on yet: ${getErrorMessage(error)}`);
      }
      await this.#timer.sleep(isBusy ? BUSY_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS);
    }
  }

  async #advance(rollout: Rollout, members: Member[]): Promise<void> {
    const { rollouts } = this.#node.store;
    const filterSteps = (...states: RolloutStep['state'][]): RolloutStep[] =>
      rollout.steps.filter(({ state }) => states.includes(state));
    const activeSteps = filterSteps('asked', 'running');
    for (const step of activeSteps) {
      const result = this.#evaluateStep(
        rollout,
        step,
        members.find(({ name }) => name === step.node),
      );
      if (result === 'done') await rollouts.setStepState(this.#writer, rollout, step, 'done');
      else if (result) await rollouts.setStepState(this.#writer, rollout, step, 'failed', result.error);
    }
    if (rollout.oneByOne && activeSteps.length > 0) return;

    const failed = filterSteps('failed');
    const waiting = filterSteps('waiting').sort(
      (a, b) => this.#getRank(a.node, a.role) - this.#getRank(b.node, b.role),
    );
    const next = rollout.oneByOne ? waiting.slice(0, failed.length > 0 ? 0 : 1) : waiting;
    for (const step of next) await rollouts.setStepState(this.#writer, rollout, step, 'asked');
    if (next.length > 0) {
      this.#broadcastRefresh();
      return void this.#node.membership.heartbeatNow();
    }
    if (activeSteps.length > 0) return;
    const error = failed.length === 0 ? null : this.#formatFailure(rollout, failed);
    await rollouts.end(this.#writer, rollout.id, error);
    this.#node.recordEvent('rollout', `${formatTitle(rollout)} ${error === null ? 'is done' : `has failed: ${error}`}`);
  }

  /** Omits a command's error, which may contain data, because viewers can read events. */
  #formatFailure({ command }: Rollout, failed: RolloutStep[]): string {
    const names = failed.map(({ node }) => node).join(', ');
    return command === null ? `${names} ${failed[0]!.outcome?.error}` : `it failed on ${names}`;
  }

  #evaluateStep({ id, command, timeoutMs }: Rollout, step: RolloutStep, member: Member | undefined): StepResult {
    const node = this.#node;
    const hasLasted = (phase: string, ms: number): boolean => this.#hasLasted(`${id} ${step.node}`, phase, ms);
    const isNodePresent = member !== undefined && isPresent(member);
    const isSameIncarnation = isNodePresent && member.incarnation === step.incarnation;
    const within = `within ${timeoutMs / 1000} s`;
    if (step.state === 'asked') {
      // A command fails immediately on an absent node, whereas a restart waits for the node to rejoin.
      if (command !== null && !isNodePresent) return { error: 'was not running when its turn came' };
      return hasLasted('asked', Math.max(timeoutMs, node.leaseMs))
        ? { error: `did not take up its turn ${within}` }
        : undefined;
    }
    // The node itself enforces the command and drain timeouts.
    if (isSameIncarnation) return undefined;
    if (command !== null)
      return { error: 'ended or was lost while the command ran, which may or may not have taken effect' };

    const isBack = isNodePresent && member.ready && (member.role === 'controller' || member.linked);
    // A load balancer also needs `drainGrace` to detect that the node is ready again.
    if (isBack) return hasLasted('back', node.settings.drainGrace) ? 'done' : undefined;
    const detail = isNodePresent && member.problem ? `: ${member.problem}` : '';
    return hasLasted('away', timeoutMs) ? { error: `did not come back healthy ${within}${detail}` } : undefined;
  }

  /** Whether `step` has been in `phase` for `ms`. A database outage restarts the measurement. */
  #hasLasted(step: string, phase: string, ms: number): boolean {
    const now = getMonotonicMs();
    let observed = this.#phases.get(step);
    if (observed?.phase !== phase) this.#phases.set(step, (observed = { phase, since: now }));
    return Math.min(now - observed.since, this.#node.membership.connectedMs) >= ms;
  }
}
