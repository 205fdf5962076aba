import { expect, it } from 'vitest';
import { proxyFor } from '../../src/kube/proxy.js';

it.each([
  ['api.example.com', '', true],
  ['api.example.com', '*', false],
  ['api.example.com', 'other, EXAMPLE.com', false],
  ['api.example.com', '*.example.com', false],
  ['example.com', '.example.com', true],
  ['badexample.com', 'example.com', true],
  ['example.com', 'example.com:443', false],
  ['example.com:6443', 'example.com:443', true],
  ['10.1.2.3:6443', '10.0.0.0/8', false],
  ['11.1.2.3', '10.0.0.0/8,11.0.0.0/99', true],
  ['[fd00::1]', 'fd00::/8', false],
  ['[fd00::1]:6443', '[fd00::1]:6443', false],
  ['localhost', '', false],
  ['127.0.0.2', '', false],
  ['[::1]', '', false],
])('%s with NO_PROXY=%s is proxied: %s', (host, NO_PROXY, proxied) => {
  const proxy = proxyFor(new URL(`https://${host}`), { https_proxy: 'proxy:3128', NO_PROXY });
  expect(proxy).toBe(proxied ? 'http://proxy:3128' : undefined);
});
