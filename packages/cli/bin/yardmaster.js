#!/usr/bin/env node
import { createRequire, enableCompileCache } from 'node:module';
import { join } from 'node:path';
import { isBundleCurrent } from './bundle-state.js';

// Node processes and threads inherit NODE_COMPILE_CACHE. An unwritable directory only disables the cache.
const { XDG_CACHE_HOME, LOCALAPPDATA, HOME } = process.env;
const cacheDirectory = XDG_CACHE_HOME || LOCALAPPDATA || (HOME && join(HOME, '.cache'));
if (cacheDirectory) enableCompileCache((process.env.NODE_COMPILE_CACHE ??= join(cacheDirectory, 'yardmaster')));

if (isBundleCurrent()) createRequire(import.meta.url)('../bundle/index.cjs');
else await import('../src/index.ts');
