// An STM32H7's SAI, with a 24-bit microphone in either slot. One of its two blocks receives, as the master or in step with
// the other. It has no PDM interface.
using System;
using System.Linq;
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Stm32H7Sai : Part, ISensorPart, IDmaClient
    {
        public Stm32H7Sai(IMachine machine, Stm32Clocks clocks, IDmaRouter dma, string requestA, string requestB) : base(machine)
        {
            this.clocks = clocks;
            Feed = new Feed(this, "sound") { Unit = 1.0 / 32768, Resolution = 1.0 / 32768 };
            receivers = new[] { requestA, requestB }.Select(request => new Receiver(Feed, dma, request, () => Flag(block + Control1, 17))).ToArray();
            sampler = new Sampler(machine, Frame, () => Receiver.Room, () => Receiver.Flush());
        }

        public Feed Feed { get; }

        public GPIO IRQ { get; } = new GPIO();

        public override void Reset()
        {
            sampler.Run(0);
            base.Reset();
            Array.ForEach(receivers, receiver => receiver.Clear());
            IRQ.Unset();
        }

        public void ServeDma() => Receiver.Drain();

        public override uint ReadDoubleWord(long offset)
        {
            var value = (offset - block) switch { Status => Flags, Data => Receiver.Read(), _ => this[offset] };
            Update();
            return value;
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            this[offset] = offset % BlockSize == Control2 ? value & ~Bit(3) : value;
            if(offset - block == Control2 && (value & Bit(3)) != 0)
            {
                Receiver.Clear();
            }
            Receiver.HasOverrun &= offset - block != ClearFlags || (value & 1) == 0;
            block = Receives(BlockSize) && !Receives(0) ? BlockSize : Receives(0) ? 0 : block;
            var master = Flag(block + Control1, 1) ? BlockSize - block : block;
            var clocksPerFrame = Flag(master + Control1, 19) ? Field(master + FrameConfig, 0, 8) + 1 : 256 * (Field(master + Control1, 26, 1) + 1);
            slots = Enumerable.Range(0, Flag(block + Control1, 12) ? 1 : (int)Field(block + SlotConfig, 8, 4) + 1).Where(slot => Flag(block + SlotConfig, 16 + slot)).ToArray();
            var runs = Receives(block) && Flag(master + Control1, 16) && !Flag(master + Control1, 1) && slots.Length > 0;
            sampler.Run(runs ? clocks.Audio / Math.Max(Field(master + Control1, 20, 6), 1) / clocksPerFrame : 0);
            Receiver.Drain();
            Update();
        }

        private Receiver Receiver => receivers[block / BlockSize];

        private uint Flags
        {
            get
            {
                var level = Receiver.Waiting == FifoSize ? 5 : Receiver.Waiting == 0 ? 0 : Receiver.Waiting / 2 + 1;
                var asks = Receiver.Waiting >= Math.Max(2 * Field(block + Control2, 0, 3), 1);
                return Bit(0, Receiver.HasOverrun) | Bit(3, asks) | (uint)level << 16;
            }
        }

        private bool Receives(long first) => Flag(first + Control1, 16) && Flag(first + Control1, 0);

        // Data is right-aligned, and its sign is not extended.
        private void Frame(double seconds)
        {
            Feed.Advance(seconds, sampler.Rate);
            foreach(var slot in slots)
            {
                var word = (uint)Feed.Counts(slot, 1.0 / (1 << 23), 24) << 8;
                Receiver.Put(word >> 32 - Widths[Field(block + Control1, 5, 3)], slots.Length, FifoSize);
            }
            Update();
        }

        private void Update() => IRQ.Set((Flags & this[block + Interrupts] & 0x7F) != 0);

        private long block;
        private int[] slots;
        private readonly Stm32Clocks clocks;
        private readonly Receiver[] receivers;
        private readonly Sampler sampler;

        private static readonly int[] Widths = { 8, 8, 8, 10, 16, 20, 24, 32 };
        private const long Control1 = 0x04, Control2 = 0x08, FrameConfig = 0x0C, SlotConfig = 0x10, Interrupts = 0x14, Status = 0x18, ClearFlags = 0x1C, Data = 0x20;
        private const long BlockSize = 0x20;
        private const int FifoSize = 8;
    }
}
