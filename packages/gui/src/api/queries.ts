import {
  keepPreviousData,
  QueryClient,
  useMutation,
  type UseMutationResult,
  useQuery,
  type UseQueryResult,
} from '@tanstack/react-query';
import type { ListItem, ListKey, OperationKey, OptionsParameter, RequestOptions, ResponseBody } from '@yardmaster/api';
import { useRef } from 'react';
import { notify } from '../components/notifications.tsx';
import { ApiError, hasStatus, queryApi } from './request.ts';

/** Polling intervals. A hidden tab does not poll. */
export const FAST_POLL_INTERVAL_MS = 2000;
export const SLOW_POLL_INTERVAL_MS = 10_000;

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      // The browser's offline status does not apply to a controller on localhost.
      networkMode: 'always',
      retry: (_, error) => error instanceof ApiError && error.isTransient,
      retryDelay: (failureCount) => Math.min(250 * 2 ** failureCount, FAST_POLL_INTERVAL_MS),
    },
    mutations: { networkMode: 'always' },
  },
});

interface QueryOptions<Data> {
  refetchInterval?: number | ((data: Data | undefined) => number | false);
  /** Never refetch. For immutable data, and for payloads, where each read is audited. */
  fetchOnce?: boolean;
  /** Keep the previous key's data until the new key's has loaded. */
  keepPrevious?: boolean;
  enabled?: boolean;
}

export function useLoader<Data>(
  key: unknown[],
  load: (signal: AbortSignal) => Promise<Data>,
  { refetchInterval, fetchOnce, keepPrevious, enabled }: QueryOptions<Data> = {},
): UseQueryResult<Data> {
  return useQuery({
    queryKey: key,
    queryFn: ({ signal }) => load(signal),
    refetchInterval:
      typeof refetchInterval === 'function' ? ({ state }) => refetchInterval(state.data) : refetchInterval,
    enabled,
    ...(fetchOnce && { staleTime: 'static', gcTime: 0 }),
    ...(keepPrevious && { placeholderData: keepPreviousData }),
  });
}

type GetKey = Extract<OperationKey, `GET ${string}`>;
type ApiOptions<Key extends OperationKey, Data> = OptionsParameter<RequestOptions<Key> & QueryOptions<Data>>;

/** The implementation of `useApi` and `useOptionalApi`, whose signatures have checked `key` and `options`. */
function useUntypedApi(
  key: string,
  options: QueryOptions<unknown> & { params?: object; query?: object },
  onError?: (error: unknown) => unknown,
): UseQueryResult {
  const { params, query } = options;
  const load = (signal: AbortSignal) => queryApi.call(key as GetKey, { params, query, signal } as never).catch(onError);
  return useLoader([key, params, query], load, options);
}

/** Queries the operation `key`. */
export function useApi<Key extends GetKey>(
  key: Key,
  ...options: ApiOptions<NoInfer<Key>, ResponseBody<Key>>
): UseQueryResult<ResponseBody<Key>>;
export function useApi(key: string, options: object = {}): UseQueryResult {
  return useUntypedApi(key, options);
}

/** Like `useApi`, but the data is null on status 404. */
export function useOptionalApi<Key extends GetKey>(
  key: Key,
  ...options: ApiOptions<NoInfer<Key>, ResponseBody<Key> | null>
): UseQueryResult<ResponseBody<Key> | null>;
export function useOptionalApi(key: string, options: object = {}): UseQueryResult {
  return useUntypedApi(key, options, (error) => {
    if (hasStatus(error, 404)) return null;
    throw error;
  });
}

/** The list operations that have no path parameter. */
export type CollectionKey = Exclude<ListKey, `${string}:${string}`>;

/** Fetches all pages of a list that is known to be short. */
export function useAllPages<Key extends CollectionKey>(
  key: Key,
  options?: QueryOptions<ListItem<NoInfer<Key>>[]>,
): UseQueryResult<ListItem<Key>[]> {
  const load = async (signal: AbortSignal) =>
    (await queryApi.list<CollectionKey>(key, { signal })).items as ListItem<Key>[];
  return useLoader([key, 'all'], load, options);
}

interface ActionOptions<Result> {
  /** Shown as a notification on success. */
  successMessage?: string;
  /** The caller renders the error, so no notification is shown. */
  hasInlineError?: boolean;
  onSuccess?: (result: Result) => unknown;
}

/** The operator declined a confirmation. It is not shown as a failure. */
export class ActionDeclined extends Error {}

let hasClickStartedAction = false;

// A fast action ends between the clicks of a double click. The second must not start it again, or hit what it has revealed.
document.addEventListener(
  'click',
  (event) => {
    if (event.detail === 1) hasClickStartedAction = false;
    if (event.detail < 2 || !hasClickStartedAction) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

export type Action<Result, Input> = Omit<UseMutationResult<Result, Error, Input>, 'mutateAsync'>;

/** Runs a mutation, then invalidates all queries. `mutate` does nothing while an earlier call is pending. */
export function useAction<Result, Input = void>(
  action: (input: Input) => Promise<Result>,
  { successMessage, hasInlineError, onSuccess }: ActionOptions<Result> = {},
): Action<Result, Input> {
  // `isPending` changes only with a later render, which a second event can precede.
  const isRunning = useRef(false);
  const mutation = useMutation({
    mutationFn: (input: Input) => action(input),
    onSuccess(result) {
      if (successMessage) notify('success', successMessage);
      onSuccess?.(result);
    },
    onError: (error) => hasInlineError || error instanceof ActionDeclined || notify('error', error.message),
    onSettled() {
      isRunning.current = false;
      void queryClient.invalidateQueries();
    },
  });
  return {
    ...mutation,
    error: mutation.error instanceof ActionDeclined ? null : mutation.error,
    mutate(...parameters) {
      if (isRunning.current) return;
      isRunning.current = hasClickStartedAction = true;
      mutation.mutate(...parameters);
    },
  };
}
