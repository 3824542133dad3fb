'use strict'

// Runs coordinator.js offline, kills it in mid-work, runs it again, and shows the summary.
//
//   node examples/coordinator [log folder]

const { fork } = require('node:child_process')
const { once } = require('node:events')
const path = require('node:path')
const { setTimeout: delay } = require('node:timers/promises')
const { summarize } = require('squad-observe')
const { startOffline } = require('../offline/index.js')
const { files, scripts } = require('./scenario.js')

const dir = path.resolve(process.argv[2] ?? '.squad/logs')
const batchId = `coordinator-${Date.now()}`
const log = path.join(dir, `${batchId}.jsonl`)

async function main() {
  const offline = await startOffline({ files, scripts: (workspace) => scripts(workspace, crash) })
  const { clientOptions, sessionOptions, workspace, model } = offline
  const setup = JSON.stringify({ clientOptions, provider: sessionOptions.provider, dir, batchId })
  const start = () => fork(path.join(__dirname, 'coordinator.js'), [setup], { cwd: workspace.dir })
  const first = start()

  async function crash() {
    // A kill loses the last tenth of a second of the log, which would make each run's figures differ.
    const logged = async () => (await summarize(log)).agents.at(-1)?.apiCalls
    while ((await logged()) !== model.bill('Ripley').apiCalls) await delay(20)
    console.log('The coordinator is killed.')
    first.kill('SIGKILL')
    return { cut: true, waitMs: 60_000 }
  }

  try {
    await once(first, 'exit')
    if (!first.killed) throw new Error('the coordinator ended before its crash')
    const [code] = await once(start(), 'exit')
    if (code !== 0) throw new Error('the coordinator failed after its restart')
  } finally {
    await offline.close()
  }
  console.log()
  await once(fork(path.join(__dirname, '../../bin/squad-observe.js'), ['summary', log]), 'exit')
}

main().catch((error) => {
  console.error(`The example failed: ${error.message}`)
  process.exitCode = 1
})
