# Usage: calls.rb MODE [NUMBER]. Each mode runs until it is killed, and says "ready" once.
# A thread that prints "truth" follows it with its own backtrace, as JSON.

$stdout.sync = true

def spin
  callers = caller_locations(1).reverse.map { |at| %(["#{at.label}","#{at.path}",#{at.lineno}]) }
  # YJIT compiles only what is called often.
  burn(1) while ($warmed = ($warmed || 0) + 1) < 100
  $stdout.write("truth [#{callers.join(',')}]\nready\n")
  burn(1 << 60)
end

def burn(rounds)
  total = 0
  while rounds > 0
    total = (total + 1) & 7; rounds -= 1 # the hot line
  end
end

def descend(depth)
  if depth > 1
    descend(depth - 1)
  else
    spin
  end
end

def deep(depth) = descend(depth)

module Trade
  module Pricing
    def prices
      "a".sub(/a/) do
        [1].each_slice(1) { größe_名前_of_a_method_whose_name_is_too_long_to_be_embedded }
      end
    end
  end

  class Shop
    include Pricing

    def self.open = new

    def initialize
      [2, 1].sort_by { |_| self <=> 1 }
    end

    def <=>(_other) = restock

    define_method(:restock) { prices }
  end
end

def größe_名前_of_a_method_whose_name_is_too_long_to_be_embedded
  # Its table of lines is longer than one piece, and its lines are far apart.
  source = "def long(a)\n#{"  a = [a][0]\n" * 900}#{"\n" * 300}  spin\nend\n"
  Class.new { class_eval(source, "/generated/längd.rb") }.new.long(1)
end

def mixed = Trade::Shop.open

def fibers
  Fiber.new { Enumerator.new { descend(2) }.next }.resume
end

def leaf(number) = number + 1
def left = 3.times { |number| leaf(number) }
def right = [3, 1, 2].sort_by { |number| leaf(number) }
def thrower = raise(IndexError, "", [])

def catcher
  thrower
rescue IndexError
  nil
end

def churn
  $stdout.write("ready\n")
  while true
    left
    right
    catcher
  end
end

def ping
  Fiber.yield(leaf(1)) while true
end

def pong(fiber) = fiber.resume

def switches
  fiber = Fiber.new { ping }
  $stdout.write("ready\n")
  pong(fiber) while true
end

def red_leaf = 1 + 1
def blue_leaf = 2 + 2
def red = red_leaf + 1.bit_length
def blue = blue_leaf + 2.0.floor

# Each call's frame lies where another callee's was.
def alternate
  red + blue
end

def stale
  100.times { alternate }
  $stdout.write("ready\n")
  alternate while true
end

def fib(number) = number < 2 ? number : fib(number - 1) + fib(number - 2)

# With YJIT, it never leaves generated code.
def compiled
  fib(20)
  $stdout.write("ready\n")
  fib(80)
end

def relay(depth, &block) = depth == 0 ? block.call : [1].each { relay(depth - 1, &block) }

# Generated code calls the interpreter's loop, which calls generated code.
def relays
  200.times { relay(2) { burn(1) } }
  $stdout.write("ready\n")
  relay(2) { burn(200_000) } while true
end

# The classes, methods and strings of each round die, and the next round's take their addresses.
def mortal
  $stdout.write("ready\n")
  (0..).each do |round|
    number = round % 50
    source = "class Job#{number}; def job_#{number}(n)#{"\n" * (number + 1)}n -= 1 while n > 0; end end"
    eval(source, TOPLEVEL_BINDING, "/generated/#{number}.rb")
    Object.send(:remove_const, "Job#{number}").new.send("job_#{number}", 150_000)
    GC.start if round % 3 == 0
  end
end

# Each `twin` differs from the dead ones only in an early line, and in the start of a long path.
# The method that it calls has both in its name.
def twins
  10.times { |number| eval("def mark_#{number}(n); n -= 1 while n > 0; end", TOPLEVEL_BINDING) }
  $stdout.write("ready\n")
  loop do
    number = rand(10)
    body = "#{"\n" * number}mark_#{number}(100_000)#{"\n" * (10 - number)}#{"a = 1\n" * 20}"
    eval("def twin\n#{body}end", TOPLEVEL_BINDING, "/#{number / 2}/#{'é' * 70}.rb")
    twin
    GC.start
  end
end

def nap = sleep

def threads(count)
  nappers = Array.new(count) { Thread.new { nap } }
  Thread.pass until nappers.all?(&:stop?)
  Thread.new do
    Thread.pass until Thread.main.stop?
    spin
  end
  nap
end

def doze = sleep(0.0005)
def red_turns = ((burn(20_000); Thread.pass) while true)
def blue_turns = ((burn(20_000); doze) while true)

# Since 3.3 these take turns on a few native threads: Ractors always, threads with RUBY_MN_THREADS.
def shared(kind)
  kind.new { red_turns }
  3.times { kind.new { blue_turns } }
  $stdout.write("ready\n")
  nap
end

def ractors
  Warning[:experimental] = false
  shared(Ractor)
end

def many_to_many = shared(Thread)

def worker = spin

def forks
  $stdout.write("ready\n")
  $stdin.gets
  Process.wait(fork { worker })
end

send(ARGV[0], *ARGV.drop(1).map(&:to_i))
