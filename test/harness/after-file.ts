import { afterAll } from 'vitest';
import { killChildren } from './processes.js';

// Vitest ends its workers without their exit handlers, and a failed test may have left a Helm frozen.
afterAll(killChildren);
