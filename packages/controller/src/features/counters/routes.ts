import { getMaxControlNumber, isCounterName, wrapControlNumber } from '@yardmaster/engine';
import { RequestError } from '@yardmaster/protocol';
import { paginateByName } from '../../http/paging.ts';
import type { Routes } from '../../http/route.ts';

export const counterRoutes = {
  async 'GET /counters'({ store, query }) {
    const counters = await store.counters.list();
    return paginateByName(
      counters.map(({ name, value }) => ({ name, value: wrapControlNumber(name, value) })),
      query,
    );
  },

  async 'PUT /counters/:name'({ store, leader, caller, query, params: { name }, body: { value } }) {
    const quotedName = JSON.stringify(name.slice(0, 200));
    if (!isCounterName(name) && !(await store.counters.list()).some((counter) => counter.name === name)) {
      const example = '"x12 SENDER:ZZ to RECIPIENT:ZZ" or "edifact SENDER:14 to RECIPIENT:14"';
      throw new RequestError(404, `there is no counter ${quotedName}; a new one needs a name like ${example}`);
    }
    const maxValue = getMaxControlNumber(name);
    if (value > maxValue)
      throw new RequestError(422, `value ${value} is above the highest control number of ${quotedName}, ${maxValue}`);
    const audit = {
      actor: caller.actor,
      address: caller.address,
      action: 'counter.set',
      subject: name,
      detail: String(value),
    };
    await store.counters.set(leader.writer, name, value, audit, (storedValue) => {
      const currentValue = wrapControlNumber(name, storedValue);
      if (value >= currentValue || query.force) return;
      throw new RequestError(
        409,
        `the counter ${quotedName} is at ${currentValue}, so value ${value} may repeat control numbers; confirm with --force or ?force=true`,
      );
    });
    return { name, value };
  },
} satisfies Partial<Routes>;
