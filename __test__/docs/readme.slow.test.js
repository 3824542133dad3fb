'use strict'

// The README's examples, run as they stand, in a project of their own.

const assert = require('node:assert/strict')
const { execFile } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { before, describe, test } = require('node:test')
const { promisify } = require('node:util')
const { startOffline } = require('../../examples/offline/index.js')
const { run, start } = require('../support/command.js')
const { scratch, until } = require('../support/observer.js')
const { project } = require('../support/project.js')

const root = path.join(__dirname, '..', '..')
const readme = fs.readFileSync(path.join(root, 'README.md'), 'utf8').replaceAll('\r\n', '\n')

/** The real SDK, but for a client that is given the offline settings. */
function offlineSdk({ clientOptions, sessionOptions }) {
  return `
    const sdk = require(${JSON.stringify(require.resolve('@github/copilot-sdk'))})
    class CopilotClient extends sdk.CopilotClient {
      constructor() { super(${JSON.stringify(clientOptions)}) }
      createSession(config) { return super.createSession({ ...config, provider: ${JSON.stringify(sessionOptions.provider)} }) }
    }
    module.exports = { ...sdk, CopilotClient }`
}

describe('the README', () => {
  const cwd = scratch()
  let output

  before(async () => {
    const offline = await startOffline({
      scripts: { only: { prompt: 'Summarize', steps: [{ say: 'Done.', credits: 2 }] } },
    })
    const files = {
      'node_modules/@github/copilot-sdk/index.js': offlineSdk(offline),
      'node_modules/squad-observe/index.js': `module.exports = require(${JSON.stringify(root)})`,
      'coordinator.js': readme.match(/```js\n([^]*?)```/)[1],
    }
    project(files, cwd)
    output = await promisify(execFile)(process.execPath, ['coordinator.js'], { cwd }).finally(offline.close)
  })

  test("has three lines that show the table, and give the model's bill and a log", () => {
    assert.match(output.stderr, /Ripley.*completed/)
    const [, cost, log] = output.stdout.match(/^(\S+) (.*)/)
    assert.deepEqual([cost, path.dirname(log)], ['0.02', path.join(cwd, '.squad', 'logs')])
  })

  const shows = {
    summary: /Ripley.*\$0\.0200/,
    report: /Ripley.*\$0\.0200/,
    show: /» Summarize[^]*· Done\./,
    timeline: /Ripley.*▇/,
    replay: /Ripley.*completed/,
    list: /Total: \$0\.0200/,
    export: /report\.jsonl/,
    cleanup: /nothing/i,
    watch: /waiting/i,
    status: /waiting for a Claude session/,
    install: /statusLine/,
  }
  for (const [line, command] of readme.matchAll(/^npx squad-observe ([^#\n]*[^#\s])/gm)) {
    test(`has \`${line}\`, which works`, async () => {
      const args = command.split(' ')
      if (!command.includes('watch')) {
        const { code, stdout, stderr } = await run(args, { cwd })
        assert.equal(code, 0, stderr)
        return assert.match(stdout + stderr, shows[args[0]])
      }
      const watch = start(args, { cwd })
      await until(() => shows[args[0]].test(watch.output.stdout + watch.output.stderr)).finally(() =>
        watch.child.kill(),
      )
      await watch.ended
    })
  }
})
