'use strict'

// A build of four features over three sessions, on the real Copilot SDK and a scripted model:
// `node examples/build.js`. Run `npx squad-observe status --watch` beside it, or `status` afterwards.

const { CopilotClient } = require('@github/copilot-sdk')
const { createObserver } = require('squad-observe')
const { files, prompts, scripts } = require('./build-scenario.js')
const { startOffline } = require('./offline/index.js')

/**
 * @param {import('squad-observe').ObserverOptions} options
 * @param {{ waitMs?: number, onEmission?: (emission: import('squad-observe').Emission) => void }} [run]
 */
async function runBuild(options, { waitMs = 600, onEmission = () => {} } = {}) {
  const offline = await startOffline({ files, scripts: (workspace) => scripts(workspace, waitMs) })
  const featureList = offline.workspace.path('feature_list.json')
  const observer = createObserver({ ...options, build: { name: 'Cart', featureList, maxIterations: 20 } })
  observer.on('emission', onEmission)
  const client = observer.wrap(new CopilotClient(offline.clientOptions))
  /** @param {string} prompt */
  const runSession = async (prompt) => {
    const session = await client.createSession({ ...offline.sessionOptions, agentName: 'Coder' })
    await session.sendAndWait({ prompt }, 300_000)
    await session.disconnect()
  }
  try {
    // oxlint-disable-next-line no-await-in-loop -- each session builds on the one before
    for (const prompt of prompts) await runSession(prompt)
  } finally {
    await client.stop()
    await observer.close()
    await offline.close()
  }
  return observer.close()
}

if (require.main === module) {
  runBuild({ display: true }).then(
    ({ batchId }) => console.log(`\nSee it again with: npx squad-observe status ${batchId}`),
    (error) => {
      console.error(`The build failed: ${error.message}`)
      process.exitCode = 1
    },
  )
}

module.exports = { runBuild }
