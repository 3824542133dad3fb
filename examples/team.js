'use strict'

// Watches four agents on the real Copilot SDK: `npm start`.
//
// By default the model is a script on a loopback port, so it needs no account and costs nothing.
// To use a real model:
//
//   DEMO_MODEL      Its id, such as gpt-4.1. Alone, it uses your Copilot login.
//   DEMO_BASE_URL   An OpenAI-compatible endpoint to use instead of Copilot.
//   DEMO_API_KEY    That endpoint's key, if it needs one.
//
// A real model spends real money, and its commands run without asking. They start in a scratch
// project, which is not a sandbox.

const { CopilotClient, approveAll } = require('@github/copilot-sdk')
const { createObserver } = require('squad-observe')
const { createWorkspace, offlineClientOptions, startOffline } = require('./offline/index.js')
const { files, runTeam, scripts } = require('./team-scenario.js')

const COST_SOURCES = {
  billed: 'billed',
  estimated: 'estimated',
  mixed: 'part billed, part estimated',
  partial: 'at least',
  unavailable: 'unknown',
}

async function main() {
  const setup = await chooseModel(process.env)
  const observer = createObserver({ display: true })
  const client = observer.wrap(new CopilotClient(setup.clientOptions))
  try {
    await runTeam(client, setup.sessionOptions)
  } finally {
    await client.stop()
    await setup.close()
    printSummary(await observer.close())
  }
}

/** @param {NodeJS.ProcessEnv} env */
async function chooseModel({ DEMO_MODEL: model, DEMO_BASE_URL: baseUrl, DEMO_API_KEY: apiKey }) {
  if (apiKey && !baseUrl) throw new Error('DEMO_API_KEY needs DEMO_BASE_URL, where to send it')
  if (baseUrl && !model) throw new Error('DEMO_BASE_URL needs DEMO_MODEL, the id of a model there')
  if (!model) return startOffline({ files, scripts })

  const workspace = createWorkspace(files)
  const provider = baseUrl ? { type: /** @type {const} */ ('openai'), baseUrl, apiKey } : undefined
  return {
    clientOptions: provider ? offlineClientOptions(workspace) : { workingDirectory: workspace.dir },
    sessionOptions: { model, provider, streaming: true, onPermissionRequest: approveAll },
    close: workspace.remove,
  }
}

/** @param {import('squad-observe').Summary} summary */
function printSummary({ totals, sessions, logPath, summaryPath }) {
  const { apiCalls, inputTokens, outputTokens, cacheReadTokens, estimatedCost, costSource } = totals
  const matching = sessions.filter(({ validation }) => validation.status === 'match').length
  const cost =
    estimatedCost === null ? 'unknown' : `$${estimatedCost.toFixed(4)} (${COST_SOURCES[costSource]})`
  console.log(`
Calls    ${apiCalls}
Tokens   ${count(inputTokens)} in (${count(cacheReadTokens)} cached), ${count(outputTokens)} out
Cost     ${cost}
Checked  ${matching} of ${sessions.length} sessions match the SDK's own totals
Log      ${logPath ?? 'none'}
Summary  ${summaryPath ?? 'none'}
Next     npx squad-observe summary, timeline or replay`)
}

/** @param {number} value */
function count(value) {
  return value.toLocaleString('en-US')
}

main().catch((error) => {
  console.error(`The demo failed: ${error.message}`)
  process.exitCode = 1
})
