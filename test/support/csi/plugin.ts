// A CSI plugin that Nomad runs as a task. Each volume is a JSON file that says what the plugin was told.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Server, ServerCredentials } from '@grpc/grpc-js'
import { loadSync } from '@grpc/proto-loader'

const [folder] = process.argv.slice(2)
const fileOf = (id) => join(folder, `${id}.json`)
const load = (id) => (existsSync(fileOf(id)) ? JSON.parse(readFileSync(fileOf(id), 'utf8')) : undefined)
const store = (id, changes) => writeFileSync(fileOf(id), JSON.stringify({ ...load(id), ...changes }))

const [CONTROLLER_SERVICE, TOPOLOGY] = [1, 2]
const [CREATE_DELETE, CLONE, EXPAND] = [1, 7, 9]

const services = {
  Identity: {
    GetPluginInfo: () => ({ name: 'files.stackhand.test', vendorVersion: '1.0.0' }),
    GetPluginCapabilities: () => ({
      capabilities: [CONTROLLER_SERVICE, TOPOLOGY].map((type) => ({ service: { type } })),
    }),
    Probe: () => ({}),
  },
  Node: {
    NodeGetCapabilities: () => ({}),
    NodeGetInfo: () => ({ nodeId: 'sandbox', accessibleTopology: { segments: { rack: 'r1' } } }),
  },
  Controller: {
    ControllerGetCapabilities: () => ({
      capabilities: [CREATE_DELETE, CLONE, EXPAND].map((type) => ({ rpc: { type } })),
    }),
    // As the specification demands, a second create of one name gives the first volume.
    CreateVolume(request) {
      const volumeId = `disk-${request.name}`
      if (!load(volumeId)) store(volumeId, { ...request, bytes: request.capacityRange?.requiredBytes || 2 ** 20 })
      const accessibleTopology = request.accessibilityRequirements?.requisite
      const volumeContext = { made: 'here' }
      return { volume: { volumeId, capacityBytes: load(volumeId).bytes, volumeContext, accessibleTopology } }
    },
    ValidateVolumeCapabilities(request) {
      store(request.volumeId, { validated: request })
      return {}
    },
    ControllerExpandVolume({ volumeId, capacityRange }) {
      store(volumeId, { bytes: capacityRange.requiredBytes })
      return { capacityBytes: capacityRange.requiredBytes }
    },
    DeleteVolume({ volumeId, secrets }) {
      if (load(volumeId)?.secrets && !secrets) throw new Error('this volume needs its secrets')
      rmSync(fileOf(volumeId), { force: true })
      return {}
    },
  },
}

const definitions = loadSync(join(import.meta.dirname, 'csi.proto'), { longs: Number })
const server = new Server()
for (const [name, methods] of Object.entries(services)) {
  const handlers = Object.entries(methods).map(([method, handle]) => [
    method,
    ({ request }, answer) =>
      Promise.resolve(request)
        .then(handle)
        .then((reply) => answer(null, reply), answer),
  ])
  server.addService(definitions[`csi.v1.${name}`], Object.fromEntries(handlers))
}
server.bindAsync(process.env.CSI_ENDPOINT, ServerCredentials.createInsecure(), (error) => {
  if (error) throw error
})
