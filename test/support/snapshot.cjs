// What goes into the start-up snapshot: only Node itself. Node 22 drops this class on the way, so it is put back.
const { Console } = console
require('node:v8').startupSnapshot.addDeserializeCallback(() => Object.assign(console, { Console }))
