// Follows the threads of any RTOS by their stack pointers, and the exception handlers by their numbers.
using System;
using System.Collections.Generic;
using System.Linq;
using Antmicro.Renode.Peripherals.CPU;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    // A thread, or the handler of one exception.
    public class Context
    {
        public ulong Executed, SuspendedAt;
        public StackSeen Stack;
    }

    public class StackSeen
    {
        public ulong Top, Lowest, LowestPc;
        // Where its thread began; 0 for the main stack.
        public ulong Entry;
        // Its thread took it with no exception, as Zephyr's first does, and may have taken another since.
        public bool IsGuessed;
    }

    public class Threads
    {
        public Threads(CortexM cpu)
        {
            this.cpu = cpu;
            cpu.AddHookAtInterruptBegin(_ => Interrupt());
            cpu.AddHookAtInterruptEnd(_ => Return());
            Reset();
        }

        public event Action Interrupted;

        public event Action<Context> Resumed;

        // The number of the exception that is being handled, or 0.
        public uint Exception => cpu.XProgramStatusRegister & 0x1FF;

        public Context Current => Exception == 0 ? thread : handlers[Exception] ??= new Context();

        public List<StackSeen> Stacks { get; } = new List<StackSeen>();

        public ulong ExecutedBy(Context context) => context.Executed + (context == Current ? cpu.ExecutedInstructions - charged : 0);

        public void Reset()
        {
            tasks.Clear();
            thread = main = new Context();
            charged = 0;
        }

        public void SampleStack()
        {
            ulong sp = cpu.SP;
            var isProcess = cpu.CurrentSP.RawValue != 0;
            if(isProcess && thread == main)
            {
                thread = NewTask(sp, cpu.PC);
                thread.Stack.IsGuessed = true;
            }
            // While a thread runs, the handlers' stack is empty. An RTOS may have moved it.
            main.Stack = isProcess && main.Stack?.Top != cpu.OtherSP ? StackAt(cpu.OtherSP, 0) : main.Stack ?? StackAt(sp, 0);
            var stack = isProcess ? thread.Stack : main.Stack;
            if(!isProcess && Math.Abs((long)sp - (long)stack.Top) > FarthestMove)
            {
                stack = main.Stack = StackAt(sp, 0);
            }
            stack.Top = Math.Max(stack.Top, sp);
            if(sp < stack.Lowest)
            {
                (stack.Lowest, stack.LowestPc) = (sp, cpu.PC);
            }
        }

        // Both hooks come while the registers are still those of what ran last.
        private void Interrupt()
        {
            SampleStack();
            Charge().SuspendedAt = cpu.SP;
            Interrupted?.Invoke();
        }

        private void Return()
        {
            Charge();
            ulong exceptionReturn = cpu.PC, frame = cpu.OtherSP;
            if((exceptionReturn & ToThread) == 0)
            {
                return;
            }
            thread = (exceptionReturn & ToProcessStack) == 0 ? main
                : tasks.Find(task => task.SuspendedAt - frame <= LongestFrame)
                ?? NewTask(frame + ShortestFrame, cpu.Bus.ReadDoubleWord(frame + PcInFrame));
            Resumed?.Invoke(thread);
        }

        private Context Charge()
        {
            var context = Current;
            context.Executed = ExecutedBy(context);
            charged = cpu.ExecutedInstructions;
            return context;
        }

        private Context NewTask(ulong top, ulong entry)
        {
            var task = new Context { Stack = StackAt(top, entry) };
            tasks.RemoveAll(other => other.Stack == task.Stack);
            tasks.Add(task);
            return task;
        }

        private StackSeen StackAt(ulong top, ulong entry)
        {
            if(!Stacks.Any(stack => stack.Top == top))
            {
                Stacks.Add(new StackSeen { Top = top, Lowest = top, LowestPc = cpu.PC, Entry = entry });
            }
            return Stacks.Find(stack => stack.Top == top);
        }

        private Context main, thread;
        private ulong charged;
        private readonly CortexM cpu;
        private readonly List<Context> tasks = new List<Context>();
        private readonly Context[] handlers = new Context[512];

        private const ulong ToProcessStack = 4, ToThread = 8;
        // Beyond this the main stack has been moved to another RAM, and has not just grown.
        private const long FarthestMove = 1 << 20;
        private const ulong ShortestFrame = 32, LongestFrame = 108, PcInFrame = 24;
    }
}
