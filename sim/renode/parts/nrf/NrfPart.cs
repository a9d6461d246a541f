// What all peripherals of an nRF52 share: tasks, events with their interrupts, shortcuts and EasyDMA.
using System;
using System.Collections.Generic;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.Miscellaneous;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public abstract class NrfPart : Part, INRFEventProvider
    {
        public override long Size => 0x1000;

        public GPIO IRQ { get; } = new GPIO();

        public event Action<uint> EventTriggered;

        public override void Reset()
        {
            base.Reset();
            events = 0;
            IRQ.Unset();
        }

        public override uint ReadDoubleWord(long offset) => offset switch
        {
            >= FirstEvent and < EventsEnd => Bit(0, (events & BitOf(offset)) != 0),
            InterruptSet or InterruptClear => this[Interrupts],
            _ => this[offset]
        };

        public override void WriteDoubleWord(long offset, uint value)
        {
            switch(offset)
            {
            case < FirstEvent when value != 0: Task(offset); break;
            case >= FirstEvent and < EventsEnd: events = value != 0 ? events | BitOf(offset) : events & ~BitOf(offset); break;
            case InterruptSet: this[Interrupts] |= value; break;
            case InterruptClear: this[Interrupts] &= ~value; break;
            default: this[offset] = value; break;
            }
            UpdateInterrupt();
        }

        protected NrfPart(IMachine machine) : base(machine)
        {
        }

        protected abstract void Task(long task);

        protected void Raise(long happened)
        {
            events |= BitOf(happened);
            UpdateInterrupt();
            EventTriggered?.Invoke((uint)happened);
        }

        protected bool HasShortcut(int bit) => Flag(Shortcuts, bit);

        // EasyDMA reaches only the data RAM.
        protected bool Reaches(ulong address, long size)
        {
            var reaches = size == 0 || address >> 29 == 1;
            if(!reaches && refused.Add(address))
            {
                Journal.Complain(this, $"EasyDMA cannot reach 0x{address:x8}, which is not in RAM. Use a buffer in RAM");
            }
            return reaches;
        }

        protected byte[] Fetch(ulong address, long size) => size > 0 && Reaches(address, size) ? machine.SystemBus.ReadBytes(address, (int)size) : new byte[size];

        protected void Store(ulong address, byte[] bytes)
        {
            if(bytes.Length > 0 && Reaches(address, bytes.Length))
            {
                Traps.Write(this, address, bytes);
            }
        }

        protected const long Enable = 0x500;

        private static uint BitOf(long happened) => Bit((int)(happened - FirstEvent) / 4);

        private void UpdateInterrupt() => IRQ.Set((events & this[Interrupts]) != 0);

        private uint events;
        private readonly HashSet<ulong> refused = new HashSet<ulong>();

        private const long FirstEvent = 0x100, EventsEnd = 0x180, Shortcuts = 0x200, Interrupts = 0x300, InterruptSet = 0x304, InterruptClear = 0x308;
    }
}
