// An STM32F4's SPI as an I2S master that receives, with a 24-bit microphone in either slot.
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Stm32F4I2s : Part, ISensorPart, IDmaClient
    {
        public Stm32F4I2s(IMachine machine, Stm32Clocks clocks, IDmaRouter dma, string request) : base(machine)
        {
            this.clocks = clocks;
            Feed = new Feed(this, "sound") { Unit = 1.0 / 32768, Resolution = 1.0 / 32768 };
            receiver = new Receiver(Feed, dma, request, () => Flag(Control2, 0));
            // Its clock ticks for each half-word.
            sampler = new Sampler(machine, Shift, () => receiver.Room * Words, receiver.Flush);
        }

        public Feed Feed { get; }

        public GPIO IRQ { get; } = new GPIO();

        public override void Reset()
        {
            sampler.Run(0);
            base.Reset();
            receiver.Clear();
            Update();
        }

        public void ServeDma() => receiver.Drain();

        public override uint ReadDoubleWord(long offset)
        {
            var value = offset switch
            {
                Status => Bit(0, receiver.Waiting > 0) | Bit(1) | Bit(2, word >= Words / 2) | Bit(6, receiver.HasOverrun),
                Data => receiver.Read(),
                _ => this[offset]
            };
            receiver.HasOverrun &= offset != Status || receiver.Waiting > 0;
            Update();
            return value;
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            this[offset] = value;
            var clocksPerFrame = Flag(Prescaler, 9) ? 256 : Field(Config, 0, 3) == 0 ? 32 : 64;
            var rate = clocks.Audio / clocksPerFrame / (2 * Field(Prescaler, 0, 8) + Field(Prescaler, 8, 1));
            word = sampler.Rate == 0 ? -1 : word;
            sampler.Run(Field(Config, 8, 4) == EnabledMasterReceiver ? rate * Words : 0);
            receiver.Drain();
            Update();
        }

        protected override uint AtReset(long offset) => offset == Prescaler ? 2u : 0;

        // In a frame of two slots.
        private int Words => Field(Config, 1, 2) == 0 ? 2 : 4;

        private void Shift(double seconds)
        {
            if((word = (word + 1) % Words) == 0)
            {
                Feed.Advance(seconds, sampler.Rate / Words);
            }
            var slot = (uint)Feed.Counts(2 * word / Words, 1.0 / (1 << 23), 24) << 8;
            receiver.Put(Words == 4 && word % 2 == 1 ? slot & 0xFFFF : slot >> 16, Words, 1);
            Update();
        }

        private void Update() => IRQ.Set((Flag(Control2, 6) && receiver.Waiting > 0) || (Flag(Control2, 5) && receiver.HasOverrun));

        private int word;
        private readonly Stm32Clocks clocks;
        private readonly Receiver receiver;
        private readonly Sampler sampler;

        private const long Control2 = 0x04, Status = 0x08, Data = 0x0C, Config = 0x1C, Prescaler = 0x20;
        private const uint EnabledMasterReceiver = 0xF;
    }
}
