'use strict'

// `watch` and `replay` in a real terminal. `UPDATE=1` rewrites the screens in `fixtures/screens`.

const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const { randomUUID } = require('node:crypto')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { featureFile } = require('../support/build.js')
const { BIN } = require('../support/command.js')
const { event, observe, until, usage } = require('../support/observer.js')
const { stuckTeam } = require('../support/stuck-team.js')
const { needsTmux, terminal } = require('../support/tmux.js')

const open = (t, args, { env, ...size } = {}) =>
  terminal(t, [BIN, ...args], { ...size, env: { TZ: 'UTC', ...env } })

/** A log that a watch doesn't wait on, as it would for one that has just been written. */
function endedLog() {
  const file = stuckTeam().write()
  fs.utimesSync(file, 1, 1)
  return file
}

/** Waits for `sign`, and compares the screen with its fixture. */
async function assertScreen(screen, name, sign) {
  const file = path.join(__dirname, '..', 'fixtures', 'screens', `${name}.txt`)
  await screen.shows(sign)
  if (process.env.UPDATE) fs.writeFileSync(file, `${screen.text()}\n`)
  const expected = fs.readFileSync(file, 'utf8').replaceAll('\r\n', '\n').trimEnd()
  await until(() => screen.text() === expected, 5000).catch(() => assert.equal(screen.text(), expected))
}

function call(record, command, output = 'fine', code = 0) {
  const toolCallId = randomUUID()
  const content = `${output}\n<exited with exit code ${code}>`
  record(event('tool.execution_start', { toolCallId, toolName: 'bash', arguments: { command } }))
  record(event('tool.execution_complete', { toolCallId, success: true, result: { content } }))
}

describe('in full screen', needsTmux, () => {
  test('two keys lead to a loop and its error, and q leaves the table behind', async (t) => {
    const screen = open(t, ['watch', endedLog()])
    await assertScreen(screen, 'agents', /q quit/)
    screen.press('s', 'Enter')
    await assertScreen(screen, 'story', /ERROR: relation users does not exist/)
    screen.press('Escape')
    await screen.shows(/› bo .*\n +squad .*\n +ana [^]*sort by cost/)
    screen.press('s')
    await screen.shows(/› ana .*\n +bo .*\n +squad /)
    screen.press('Tab')
    await assertScreen(screen, 'timeline', /\[Timeline\][^]*▇/)
    screen.press('q')
    assert.match(await screen.shows(/exit 0/), /^Ended · 0a1b2c3d\nAgent [^]*└ bo [^]*Batch total/)
    assert.ok(screen.isRestored())
  })

  test('it is right at 40 columns after a resize, and has no style with NO_COLOR', async (t) => {
    const screen = open(t, ['watch', endedLog()], { columns: 120, env: { NO_COLOR: '1' } })
    await screen.shows(/q quit/)
    screen.resize(40, 20)
    await assertScreen(screen, 'agents-narrow', /Agent +Status +Cost\n/)
    screen.press('End', 'Enter')
    await assertScreen(screen, 'story-narrow', /ERROR: relation/)
    assert.ok(!screen.text('-e').includes('\x1b['))
    screen.resize(3, 2)
    screen.press('Tab', 'Tab', 'Enter')
    screen.resize(80, 24)
    await screen.shows(/bo, a sub-agent of squad[^]*q quit/)
  })

  test('a story follows along, stays where it is scrolled to, and keeps text as text', async (t) => {
    const { record, dir } = observe(t)
    record(event('user.message', { content: 'Begin \x1b[2J\x1b]2;hijacked\x07' }))
    for (let step = 0; step < 40; step++) call(record, `make part${step}`)
    const screen = open(t, ['watch', '--dir', dir])
    await screen.shows(/› Ripley/)
    screen.press('Enter')
    await screen.shows(/make part39/)
    call(record, 'make all', 'no rule', 2)
    await screen.shows(/✗ bash: make all \(exit 2\).*\n +│ no rule/)
    screen.press('Home')
    await screen.shows(/» Begin \]2;hijacked/)
    call(record, 'make clean')
    record(usage())
    assert.doesNotMatch(await screen.shows(/1 model call[^]*» Begin/), /make clean/)
    screen.press('f')
    await screen.shows(/┆ command: make clean.*\n +│ fine/)
    assert.notEqual(screen.variable('pane_title'), 'hijacked')
  })

  test('every live batch is in the table, and the story is that of the chosen one', async (t) => {
    const first = observe(t, { batchId: 'one' })
    const screen = open(t, ['watch', '--dir', first.dir])
    first.record(event('user.message', { content: 'The first task' }))
    await screen.shows(/› Ripley/)
    observe(t, { batchId: 'two', dir: first.dir }).record(
      event('user.message', { content: 'The second task' }),
    )
    await screen.shows(/› Ripley one .*\n +Ripley two /)
    screen.press('Down', 'Enter')
    await screen.shows(/» The second task/)
  })

  test('a batch that failed stays in the table when the next begins', async (t) => {
    const first = observe(t, { batchId: 'one' })
    first.record(event('user.message'))
    const screen = open(t, ['watch', '--dir', first.dir])
    await screen.shows(/› Ripley/)
    first.record(event('session.error', { message: 'Broke' }))
    await first.observer.close()
    await screen.shows(/Ended[^]*Waiting for a batch/)
    observe(t, { batchId: 'two', dir: first.dir }).record(event('user.message'))
    await screen.shows(/› Ripley one .*Broke.*\n +Ripley two /)
    screen.press('q')
    assert.doesNotMatch(await screen.shows(/exit 0/), /aiting for a batch/)
  })

  test('the last of 500 agents is reached, and its story told', async (t) => {
    const { observer, dir } = observe(t)
    for (let number = 1; number <= 500; number++) {
      observer.record(`Agent${number}`, `s${number}`, event('user.message', { content: `Task ${number}` }))
    }
    const screen = open(t, ['watch', '--dir', dir])
    await screen.shows(/ 1 of 500 /)
    screen.press('End', 'Up', 'Enter')
    await screen.shows(/› Agent499 [^]* 499 of 500 [^]*» Task 499/)
  })

  test("Tab reaches a build's views", async (t) => {
    const features = featureFile()
    features.write(true, false)
    const { record, dir } = observe(t, { build: { featureList: features.file } })
    record(event('user.message', { content: 'Build' }))
    call(record, 'npm test', '1 failed', 1)
    const screen = open(t, ['watch', '--dir', dir], { rows: 40 })
    await screen.shows(/Timeline +Build/)
    screen.press('BTab')
    await screen.shows(/\[Build\][^]*Activity[^]*Screen 2/)
  })

  test('a replay pauses, steps and changes speed, and its story goes only as far as it has', async (t) => {
    const screen = open(t, ['replay', endedLog(), '--speed', '0.0001'])
    await screen.shows(/Playing at 0.0001x/)
    screen.press('Space', 'Right')
    await screen.shows(/Paused at[^]*› squad/)
    screen.press('Enter')
    assert.doesNotMatch(await screen.shows(/» Get the seed to run/), /git status/)
    screen.press('Right', 'Right')
    await screen.shows(/… bash: git status \(running\)/)
    screen.press('Right')
    assert.doesNotMatch(await screen.shows(/✓ bash: git status/), /task: ana/)
    screen.press('+', '+', '+', '+', '+', '-')
    await screen.shows(/Paused at 1x/)
    screen.press('Space')
    await screen.shows(/Ended · replay of 0a1b2c3d[^]*● completed/)
    screen.press('q')
    assert.match(await screen.shows(/exit 0/), /└ bo +✅/)
  })

  for (const [ending, code] of [
    ['C-c', 130],
    ['SIGTERM', 143],
    ['SIGHUP', 129],
  ]) {
    test(`after ${ending} the terminal is restored, and the table stays`, async (t) => {
      const screen = open(t, ['watch', endedLog()])
      await screen.shows(/q quit/)
      if (ending === 'C-c') screen.press(ending)
      else process.kill(Number(execFileSync('pgrep', ['-P', screen.variable('pane_pid')])), ending)
      assert.match(await screen.shows(new RegExp(`exit ${code}`)), /└ bo [^]*Batch total/)
      assert.ok(screen.isRestored())
      screen.press('echoed')
      await screen.shows(/echoed/)
    })
  }

  for (const flags of [[], ['--plain'], ['--quiet']]) {
    const isQuiet = flags.includes('--quiet')
    test(`watch ${flags} ${isQuiet ? 'never rings' : 'rings once for each trouble, and says it in the title'}`, async (t) => {
      const { observer, record, dir } = observe(t, { budget: { perBatchTokens: 1000 } })
      record(event('user.message'))
      observer.record('Old', 'o', event('user.message'))
      observer.record('Old', 'o', event('session.error', { message: 'Before the watch' }))
      await observer.flush()
      const screen = open(t, ['watch', '--dir', dir, ...flags], { rows: 30 })
      await screen.shows(/Before the watch/)
      const output = screen.listen()
      const told = async (shown, title) => {
        await screen.shows(shown)
        await until(() => isQuiet || screen.variable('pane_title').startsWith(title))
      }
      record(event('permission.requested', { requestId: 'r', permissionRequest: { kind: 'shell' } }))
      await told(/needs permission/, 'Ripley needs permission (+1)')
      record(event('permission.completed', { requestId: 'r' }))
      for (let round = 0; round < 6; round++) call(record, 'make', 'no', 1)
      await told(/repeated/, 'Ripley is going round in a loop')
      record(usage())
      await told(/reached its budget/, 'The batch is over its budget')
      record(event('session.error', { message: 'Broke' }))
      await told(/Broke/, 'Ripley failed')
      screen.press('C-c')
      await screen.shows(/exit 130/)
      await until(() => output().includes('exit 130'))
      // Each title ends with a bell's character too.
      const [titles, bells] = ['\x1b]2;', '\x07'].map((sign) => output().split(sign).length - 1)
      assert.deepEqual([bells - titles, titles > 0], isQuiet ? [0, false] : [4, true])
      assert.doesNotMatch(screen.variable('pane_title'), /Ripley/)
    })
  }
})
