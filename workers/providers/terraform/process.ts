import { type ChildProcessByStdio, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import type { Readable, Writable } from 'node:stream'
import { Client, credentials } from '@grpc/grpc-js'
import { StackhandError } from '../../../core/util/errors.ts'
import { type CallName, type Methods, methodsOf, type Reply } from './protocol.ts'

const START_TIMEOUT_MS = 30_000
const METHODS: Record<string, Methods> = { 5: methodsOf(5), 6: methodsOf(6) }

const ENV = {
  PATH: '/usr/bin:/bin',
  TF_PLUGIN_MAGIC_COOKIE: 'd602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2',
  PLUGIN_PROTOCOL_VERSIONS: Object.keys(METHODS).join(','),
  TF_LOG_SDK: 'off',
  AWS_EC2_METADATA_DISABLED: 'true',
  CHECKPOINT_DISABLE: '1',
}

// A plugin holds credentials and never ends by itself. This ends it when our end of its stdin closes, as it does
// even if we are killed outright.
const END_WITH_PARENT = 'exec 3<&0; (read _ <&3; rm -rf "$TMPDIR"; kill -9 0) >/dev/null & exec "$0"'

/** One running plugin. It sees nothing of the worker's environment, and its socket is in a folder that only we can open. */
export class PluginProcess {
  readonly exited: Promise<unknown>
  private readonly child: ChildProcessByStdio<Writable, Readable, null>
  private readonly connection: Promise<{ client: Client; methods: Methods }>

  /** Paths in its settings are relative to `folder`. */
  constructor(program: string, folder: string) {
    const home = mkdtempSync(join(tmpdir(), 'stackhand-plugin-'))
    this.child = spawn('/bin/sh', ['-c', END_WITH_PARENT, program], {
      cwd: folder,
      detached: true,
      env: { ...ENV, HOME: home, TMPDIR: home },
      // Its stderr is full of values, secret ones too.
      stdio: ['pipe', 'pipe', 'ignore'],
    })
    this.exited = once(this.child, 'exit').catch(() => {})
    this.connection = this.connect(program)
    this.connection.then(({ client }) => this.exited.then(() => client.close())).catch(() => this.stop())
  }

  /** Rejects with gRPC's error if no answer comes. */
  async call<Answer = Reply>(name: CallName, request: object, timeoutMs: number): Promise<Answer> {
    const { client, methods } = await this.connection
    const { path, requestSerialize, responseDeserialize } = methods[name]
    const options = { deadline: Date.now() + timeoutMs }
    return new Promise((resolve, reject) => {
      client.makeUnaryRequest(path, requestSerialize, responseDeserialize, request, options, (error, reply) =>
        error ? reject(error) : resolve(reply as Answer),
      )
    })
  }

  async stop(): Promise<void> {
    this.child.stdin.destroy()
    await this.exited
  }

  private async connect(program: string): Promise<{ client: Client; methods: Methods }> {
    const lines = createInterface({ input: this.child.stdout })
    const firstLine = once(lines, 'line', { signal: AbortSignal.timeout(START_TIMEOUT_MS) }).catch(() => [])
    const [line = ''] = await Promise.race([firstLine, this.exited.then(() => [])])
    const [, version = '', network, socket, protocol] = String(line).split('|')
    const methods = METHODS[version]
    if (!methods || network !== 'unix' || protocol !== 'grpc') {
      throw new StackhandError('invalid_config', `${program} did not start as a Terraform provider of protocol 5 or 6`)
    }
    const options = { 'grpc.max_receive_message_length': -1, 'grpc.enable_channelz': 0, 'grpc.enable_http_proxy': 0 }
    const client = new Client(`unix:${socket}`, credentials.createInsecure(), options)
    // What a plugin prints after its first line comes by this stream, and would block it if nobody listened.
    const nothing = (): Buffer => Buffer.alloc(0)
    const printed = client.makeServerStreamRequest('/plugin.GRPCStdio/StreamStdio', nothing, nothing, {})
    printed.on('error', () => {}).resume()
    return { client, methods }
  }
}
