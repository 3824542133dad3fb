'use strict'

// The three ways to observe Claude, on the real SDKs and a scripted model: `node examples/claude.js`.

const path = require('node:path')
const { pathToFileURL } = require('node:url')
const { createObserver } = require('squad-observe')
const { MODEL, startOffline, tool } = require('./offline/claude/index.js')

const INSTALL = 'npm install --no-save @anthropic-ai/claude-agent-sdk @anthropic-ai/sdk'

const scripts = {
  coder: {
    prompt: 'Count the files',
    defaults: { waitMs: 400 },
    steps: [{ tools: [tool('Bash', { command: 'ls | wc -l' })] }, { say: 'There is one.' }],
  },
  writer: { prompt: 'Name the release', steps: [{ say: 'Call it Nostromo.', streamMs: 600 }] },
  reviewer: { prompt: 'Review the notes', steps: [{ say: 'They are fine.', waitMs: 400 }] },
}

/** Finds an SDK here or among the compatibility tests' packages. @param {string} name @returns {Promise<any>} */
async function load(name) {
  const paths = [__dirname, path.join(__dirname, '..', '__test__', 'compat')]
  let file
  try {
    file = require.resolve(name, { paths })
  } catch {
    throw new Error(`${name} is not installed. Run: ${INSTALL}`)
  }
  return import(pathToFileURL(file).href)
}

async function main() {
  const sdk = await load('@anthropic-ai/claude-agent-sdk')
  const { Anthropic } = await load('@anthropic-ai/sdk')
  const offline = await startOffline({ scripts, files: { 'notes.md': 'Ship on Monday.\n' } })
  const observer = createObserver({ display: true })
  try {
    // A wrapped query is used like the SDK's own, and its options also take the agent's name.
    const query = observer.wrap(/** @type {(params: any) => AsyncIterable<any>} */ (sdk.query))
    const options = { ...offline.queryOptions, agentName: 'Coder' }
    for await (const message of query({ prompt: 'Count the files', options })) {
      if (message.type === 'result') console.log(message.result)
    }

    // So is a wrapped API client.
    /** @type {{ messages: any }} */
    const anthropic = new Anthropic(offline.clientOptions)
    const client = observer.wrap(anthropic, 'Writer')
    const messages = [{ role: 'user', content: 'Name the release' }]
    console.log(await client.messages.stream({ model: MODEL, max_tokens: 100, messages }).finalText())

    // Messages that you get in some other way can be recorded as they are. A budget can't stop such an agent.
    for await (const message of sdk.query({ prompt: 'Review the notes', options: offline.queryOptions })) {
      observer.record('Reviewer', message.session_id, message)
    }
  } finally {
    await observer.close()
    await offline.close()
  }
}

main().catch((error) => {
  console.error(error.message)
  process.exitCode = 1
})
