import { readFileSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Client } from '../harness/client.js';
import { ControlPlane, KUBELET, PROXY, SCHEDULER, SERVICE_RANGE } from '../harness/control-plane.js';
import { ok, until } from '../harness/processes.js';
import { tool, type Tool } from '../harness/tools.js';
import { debianTree } from './debian.js';
import { ARCHIVES, buildImages, PAUSE } from './images.js';
import { Sandbox, WORK } from './sandbox.js';

/** These addresses exist only inside the sandbox. */
export const NODE_ADDRESS = '10.244.0.1';
const POD_RANGE = '10.244.0.0/24';
const BRIDGE = 'pods';
const SOCKET = '/run/containerd/containerd.sock';

const CNI = {
  cniVersion: '1.0.0',
  name: 'pods',
  plugins: [
    {
      type: 'bridge',
      bridge: BRIDGE,
      isDefaultGateway: true,
      hairpinMode: true,
      ipam: { type: 'host-local', subnet: POD_RANGE },
    },
  ],
};

// A user namespace has no cgroups, so containerd and the kubelet must do without them.
const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE}"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
cni = { bin_dir = "${WORK}/debian/usr/lib/cni", conf_dir = "${WORK}/cni" }
`;

const KUBELET_CONFIG = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  containerRuntimeEndpoint: `unix://${SOCKET}`,
  featureGates: { KubeletInUserNamespace: true },
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  localStorageCapacityIsolation: false,
  evictionHard: { 'nodefs.available': '0%', 'imagefs.available': '0%' },
  imageGCHighThresholdPercent: 100,
  resolvConf: '',
  // The API server has no client certificate with which to ask for logs.
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
};

const PROXY_FLAGS = [
  `--cluster-cidr=${POD_RANGE}`,
  // Zero leaves the host's connection tracking as it is.
  ...['max-per-core', 'tcp-timeout-established', 'tcp-timeout-close-wait'].map(
    (name) => `--conntrack-${name}=0`,
  ),
];

/** A cluster of one node that runs real pods, with no Docker and no privileges. */
export class OneNode {
  readonly sandbox: Sandbox;
  readonly plane: ControlPlane;

  constructor(sandbox: Sandbox, plane: ControlPlane) {
    this.sandbox = sandbox;
    this.plane = plane;
  }

  static async start(): Promise<OneNode> {
    const sandbox = await Sandbox.start(debianTree());
    await buildImages(sandbox);
    // /run is replaced only now, since the build may need the resolver's file that some systems keep there.
    await sandbox.shell(`mount -t tmpfs none /run && mount --make-rshared /
      hostname node
      ip link set lo up
      ip link add ${BRIDGE} type bridge && ip addr add ${NODE_ADDRESS}/24 dev ${BRIDGE} && ip link set ${BRIDGE} up
      ip route add ${SERVICE_RANGE} dev ${BRIDGE}
      echo 1 >/proc/sys/net/ipv4/ip_forward`);
    const expose = (port: number) => sandbox.expose(port);
    const network = { address: NODE_ADDRESS, enter: sandbox.enterNetwork, expose };
    const node = new OneNode(sandbox, await ControlPlane.start({ network }));
    await node.#startContainerd();
    await node.#startKubernetes();
    return node;
  }

  get client(): Client {
    return this.plane.client;
  }

  /** Drops the packets that match while `during` runs, on connections that are open too. */
  async dropping<T>(rule: string, during: () => Promise<T>): Promise<T> {
    await this.sandbox.shell(`iptables -I ${rule} -j DROP`);
    try {
      return await during();
    } finally {
      await this.sandbox.shell(`iptables -D ${rule} -j DROP`);
    }
  }

  async stop(): Promise<void> {
    await this.plane.stop();
    await this.sandbox.stop();
  }

  #log(name: string): string {
    return join(this.plane.dir, `${name}.log`);
  }

  async #startContainerd(): Promise<void> {
    const { sandbox } = this;
    await sandbox.write(`${WORK}/cni/pods.conflist`, CNI);
    await sandbox.write(`${WORK}/containerd.toml`, CONTAINERD);
    sandbox.daemon(['containerd', '-c', `${WORK}/containerd.toml`], this.#log('containerd'));
    await until('containerd', () => sandbox.shell('ctr version'));
    await sandbox.shell(`for file in ${ARCHIVES}/*; do ctr -n k8s.io images import $file && rm $file; done`);
  }

  async #startComponent(name: Tool, user: string, flags: string[]): Promise<void> {
    const [program, kubeconfig] = [realpathSync(tool(name)), this.client.kubeconfig(user)];
    await this.sandbox.copy(dirname(program), [basename(program)], WORK);
    await this.sandbox.write(
      `${WORK}/${name}.json`,
      readFileSync(kubeconfig, 'utf8').replace(this.plane.dir, WORK),
    );
    const command = [`${WORK}/${basename(program)}`, `--kubeconfig=${WORK}/${name}.json`, ...flags];
    this.sandbox.daemon(command, this.#log(name));
  }

  async #startKubernetes(): Promise<void> {
    await this.sandbox.copy(this.plane.dir, ['ca.crt'], WORK);
    await this.sandbox.write(`${WORK}/kubelet.yaml`, KUBELET_CONFIG);
    await this.#startComponent('kubelet', KUBELET, [
      `--config=${WORK}/kubelet.yaml`,
      `--node-ip=${NODE_ADDRESS}`,
    ]);
    await this.#startComponent('kube_scheduler', SCHEDULER, ['--secure-port=0', '--leader-elect=false']);
    await this.#startComponent('kube_proxy', PROXY, PROXY_FLAGS);
    const wait = ['wait', 'node/node', '--for=condition=Ready'];
    await until('the node', () => ok(this.client.kubectl(wait))).catch((error) => {
      throw new Error(`${error.message}\n${readFileSync(this.#log('kubelet'), 'utf8').slice(-2000)}`);
    });
  }
}
