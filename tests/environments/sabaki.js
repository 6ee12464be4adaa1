// Drives an engine through Sabaki's own client library: node sabaki.js PROGRAM ARGUMENTS...
const {Controller, ControllerStateTracker} = require('@sabaki/gtp')

async function main([program, ...args]) {
  const controller = new Controller(program, args)
  const tracker = new ControllerStateTracker(controller)
  controller.start()

  const history = [{name: 'set_free_handicap', args: ['C3', 'E5']}]
  await tracker.sync({boardsize: [7, 7], komi: 0.5, history})

  const analysis = []
  let interruption
  await controller.sendCommand({name: 'kata-analyze', args: ['W', '5']}, ({line}) => {
    if (line.startsWith('info ') && analysis.push(line) === 2) {
      interruption = controller.sendCommand({name: 'protocol_version'})
    }
  })
  await interruption

  const moves = []
  while (moves.slice(-2).join() !== 'pass,pass' && !moves.includes('resign')) {
    const colour = moves.length % 2 ? 'B' : 'W'
    const reply = await controller.sendCommand({name: 'kata-genmove_analyze', args: [colour, '50']})
    if (reply.error) throw new Error(reply.content)
    moves.push(reply.content.match(/^play (\S+)$/m)[1])
  }
  const score = (await controller.sendCommand({name: 'final_score'})).content

  await tracker.sync({history: tracker.state.history.slice(0, 2)})
  const white = (await controller.sendCommand({name: 'list_stones', args: ['white']})).content
  await controller.stop()
  console.log(JSON.stringify({analysis, moves, score, white}))
}

main(process.argv.slice(2)).catch(error => {
  console.error(error)
  process.exit(1)
})
