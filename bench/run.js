'use strict'

// `npm run bench [CASE...]`: every contender in a process of its own, in turns. docs/performance.md has the method.

const os = require('node:os')

const CASES = {
  record: () => require('./cases/record.js'),
  build: () => require('./cases/build.js'),
  latency: () => require('./cases/latency.js'),
  idle: () => require('./cases/idle.js'),
  burst: () => require('./cases/burst.js'),
  summary: () => require('./cases/summary.js'),
  copilot: () => require('./cases/copilot.js'),
  report: () => require('./cases/report.js'),
  statusline: () => require('./cases/statusline.js'),
  scale: () => require('./cases/scale.js'),
  sessions: () => require('./cases/sessions.js'),
}

const asked = process.argv.slice(2)
const unknown = asked.find((name) => !Object.hasOwn(CASES, name))
if (unknown) {
  console.error(`There is no case "${unknown}", only ${Object.keys(CASES).join(', ')}.`)
  process.exit(2)
}

async function main() {
  console.log(
    `Node ${process.versions.node}, ${os.availableParallelism()} cores of ${os.cpus()[0]?.model.trim()}`,
  )
  console.log('Each figure is a median, with the least and the greatest after it.')
  for (const [name, load] of Object.entries(CASES)) {
    if (asked.length === 0 || asked.includes(name)) await load().compare()
  }
}

main().catch((error) => {
  console.error(error)
  process.exitCode = 1
})
