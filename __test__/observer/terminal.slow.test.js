'use strict'

// The live table in a real terminal.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { BIN } = require('../support/command.js')
const { age, replaceFile } = require('../support/logs.js')
const { event, observe, scratch } = require('../support/observer.js')
const { recordings } = require('../support/recordings.js')
const { needsTmux, terminal } = require('../support/tmux.js')

/** A host with a table. `does` has it run some code, in which `start(name)` sets an agent to work. */
function hosted(t, options) {
  const dir = scratch()
  const program = `
    const fs = require('node:fs')
    const { event } = require(${JSON.stringify(require.resolve('../support/observer.js'))})
    const observer = require(${JSON.stringify(require.resolve('squad-observe'))}).createObserver({ display: true })
    const start = (name, command = 'npm test') => {
      observer.record(name, name, event('user.message', { content: 'go' }))
      observer.record(name, name, event('tool.execution_start', { toolName: 'bash', toolCallId: '1', arguments: { command } }))
    }
    let next = 0
    setInterval(() => {
      const file = ${JSON.stringify(dir)} + '/' + next
      if (fs.existsSync(file)) next++, eval(fs.readFileSync(file, 'utf8'))
    }, 10)
    start('Ripley')`
  fs.writeFileSync(path.join(dir, 'host.js'), program)
  let count = 0
  const does = (code) => replaceFile(path.join(dir, String(count++)), code)
  return { ...terminal(t, [path.join(dir, 'host.js')], options), does }
}

function assertOneTable(text) {
  assert.deepEqual(
    [/^Agent /gm, /^Ripley /gm, /^Batch total/gm].map((line) => text.match(line)?.length),
    [1, 1, 1],
    text,
  )
}

describe('in a terminal', { ...needsTmux, concurrency: 3 }, () => {
  test("the host's lines go above the table, and none is lost", async (t) => {
    const screen = hosted(t)
    await screen.shows(/Ripley/)
    screen.does(`let n = 0; const timer = setInterval(() => {
      console[n % 2 ? 'log' : 'error']('line', n); if (++n === 60) clearInterval(timer) }, 15)`)
    const text = await screen.shows(/line 59\nAgent[^]*elapsed/)
    assert.equal(text.split('\nAgent')[0], Array.from({ length: 60 }, (_, n) => `line ${n}`).join('\n'))
    assertOneTable(text)
  })

  test('an unfinished line goes on where it was, with the table below it', async (t) => {
    const screen = hosted(t, { columns: 40, rows: 10 })
    await screen.shows(/Ripley/)
    const pieces = ['Thinking', '.'.repeat(32), '日本語', Buffer.from(' and on')]
    for (const piece of pieces) {
      screen.does(`process.stdout.write(Buffer.from(${JSON.stringify([...Buffer.from(piece)])}))`)
      // While the unfinished line ends at the very edge of the window, no table is drawn below it.
      await screen.shows(piece.length === 32 ? /\.{32}$/ : new RegExp(`${piece}\nAgent[^]*elapsed`))
    }
    screen.does(`observer.close().then(() => (console.log('after'), process.exit()))`)
    const text = await screen.shows(/elapsed\nafter\nexit 0/)
    assert.match(text, /^Thinking\.{32}\n日本語 and on\nAgent/)
    assertOneTable(text)
  })

  test('a resize leaves one table of the new width, and the lines above it', async (t) => {
    const screen = hosted(t, { columns: 120, rows: 40 })
    screen.does(`console.log('\\n'.repeat(40) + 'kept')`)
    await screen.shows(/kept\nAgent[^]*elapsed/)
    for (const columns of [50, 100, 40]) {
      screen.resize(columns, 40)
      assertOneTable(await screen.shows(new RegExp(`kept\nAgent.*Cost\n─{${columns}}\nRipley[^]*elapsed$`)))
    }
  })

  test('more agents than rows never scroll, and wide characters stay aligned', async (t) => {
    const screen = hosted(t, { columns: 40, rows: 12 })
    screen.does(
      `for (let n = 0; n < 40; n++) start(['名前', '👩‍💻', 'e\\u0301', '⚠️'][n % 4] + n, '\\x1b[2J日本語'.repeat(20))`,
    )
    const lines = (await screen.shows(/more working[^]*elapsed/)).split('\n')
    assert.equal(lines.length, 11)
    const widths = lines
      .filter((line) => line.includes('🔧'))
      .map((line) => line.normalize().replace(/[\u3000-\u9fff]/g, '  ').length)
    assert.deepEqual(new Set(widths), new Set([40]))
  })

  const endings = { 'process.exit(3)': 3, "process.kill(process.pid, 'SIGINT')": 130, 'throw new Error()': 1 }
  for (const [code, status] of Object.entries(endings)) {
    test(`after ${code} the table stays, and the cursor is below it as it was`, async (t) => {
      const screen = hosted(t)
      await screen.shows(/Ripley/)
      screen.does(code)
      assertOneTable(await screen.shows(new RegExp(`elapsed\n[^]*exit ${status}$`)))
      assert.ok(screen.isRestored())
    })
  }

  test('there is colour, unless NO_COLOR is set', async (t) => {
    for (const NO_COLOR of ['', '1']) {
      const screen = hosted(t, { env: { NO_COLOR } })
      await screen.shows(/elapsed/)
      assert.equal(screen.text('-e').includes('\x1b['), !NO_COLOR)
    }
  })

  test('watch --plain paints the table of another process, and Ctrl-C leaves it there', async (t) => {
    const { observer, dir } = observe(t)
    observer.record('Ripley', 's', event('user.message', { content: 'go' }))
    await observer.flush()
    const screen = terminal(t, [BIN, 'watch', '--plain', '--dir', dir])
    await screen.shows(/^Watching batch\nAgent[^]*[1-9]s elapsed/)
    screen.press('C-c')
    assertOneTable(await screen.shows(/exit 130/))
    assert.ok(screen.isRestored())
  })

  test('watch --plain names all the batches that it has shown', async (t) => {
    const logs = ['credits', 'team'].map((name) => recordings.write(name))
    // A watch would wait a few seconds for more lines in a log that has just been written.
    for (const log of logs) age(log, 1)
    assert.match(
      await terminal(t, [BIN, 'watch', '--plain', ...logs]).shows(/exit 0/),
      /^Batches credits, team\n/,
    )
  })

  test('replay --plain ends on one table of the last state', async (t) => {
    const screen = terminal(t, [BIN, 'replay', '--plain', recordings.write('stalls'), '--speed', '200'])
    const text = await screen.shows(/exit 0/)
    assertOneTable(text)
    assert.match(text, /^Replay of stalls at 200x\n[^]*Ripley +✅/)
  })
})
