// An STM32F4's I2C as a master with 7-bit addresses. Renode's model gets burst reads wrong.
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Stm32F4I2c : Part, IDmaClient
    {
        public Stm32F4I2c(IMachine machine, IDmaRouter dma, string receiveRequest, string sendRequest) : base(machine)
        {
            (this.dma, this.receiveRequest, this.sendRequest) = (dma, receiveRequest, sendRequest);
        }

        public GPIO EventInterrupt { get; } = new GPIO();

        public GPIO ErrorInterrupt { get; } = new GPIO();

        public override void Reset()
        {
            base.Reset();
            transfer.Stop();
            (phase, bytesLeft, wasRefused) = (Phase.Idle, 0, false);
            Update();
        }

        public void ServeDma()
        {
            var stream = Flag(Control2, 11) && phase == Phase.Data ? dma.StreamFor(isRead ? receiveRequest : sendRequest) : null;
            for(var left = stream?.Read(4) ?? 0; left > 0; left--)
            {
                if(isRead)
                {
                    stream.Put(Receive());
                }
                else
                {
                    Send(stream.Take());
                }
            }
            Update();
        }

        public override uint ReadDoubleWord(long offset)
        {
            WaitIfPolled(offset);
            var value = offset switch
            {
                Status1 => Flags,
                Status2 => phase == Phase.Idle ? 0 : 3 | Bit(2, !isRead),
                Data => Receive(),
                _ => this[offset]
            };
            // Only a read of both status registers, in their order, clears ADDR.
            hasSeenAddress = phase == Phase.Addressed && (hasSeenAddress || offset == Status1);
            if(offset == Status2 && hasSeenAddress)
            {
                phase = Phase.Data;
                // Without ACK or POS, the first byte is the last.
                bytesLeft = !isRead ? 0 : Field(Control1, 10, 2) == 0 ? 1 : int.MaxValue;
            }
            ServeDma();
            return value;
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            WaitIfPolled(offset);
            this[offset] = offset == Control1 ? value & ~(Start | Stop) : value;
            if(offset == Control1 && (value & Bit(15)) != 0)
            {
                Reset();
            }
            else if(offset == Control1 && (value & (Start | Stop)) != 0)
            {
                // The data register and the shift register have yet to be read.
                bytesLeft = (value & Start) != 0 ? 0 : System.Math.Min(bytesLeft, 2);
                if(bytesLeft == 0 && (phase == Phase.Idle || (value & Stop) != 0))
                {
                    transfer.Stop();
                }
                phase = (value & Start) != 0 ? Phase.Started : Phase.Idle;
            }
            else if(offset == Data && phase == Phase.Started)
            {
                TryGetByAddress((int)(value & 0xFF) >> 1, out var device);
                (isRead, hasSent, hasSeenAddress, wasRefused) = ((value & 1) != 0, false, false, !transfer.Start(device));
                phase = wasRefused ? Phase.Refused : Phase.Addressed;
            }
            else if(offset == Data && phase == Phase.Data)
            {
                Send(value);
            }
            wasRefused &= offset != Status1 || (value & Bit(10)) != 0;
            ServeDma();
        }

        private uint Flags => Bit(0, phase == Phase.Started) | Bit(1, phase == Phase.Addressed) | Bit(6, bytesLeft > 0) | Bit(10, wasRefused)
            | Bit(2, phase == Phase.Data && (isRead ? bytesLeft > 1 && !Flag(Control2, 11) : hasSent))
            | Bit(7, phase is Phase.Data or Phase.Addressed && !isRead);

        // With interrupts or DMA, bytes take no time.
        private void WaitIfPolled(long offset) => Polling.WaitForI2c(offset == Data && !Flag(Control2, 9) ? 1 : 0);

        private void Send(uint value)
        {
            transfer.Write(value);
            hasSent = true;
        }

        private uint Receive()
        {
            if(bytesLeft > 0)
            {
                this[Data] = transfer.Read();
                if(--bytesLeft == 0 && phase == Phase.Idle)
                {
                    transfer.Stop();
                }
            }
            return this[Data];
        }

        private void Update()
        {
            EventInterrupt.Set(Flag(Control2, 9) && (Flags & (Flag(Control2, 10) ? 0xC7 : 0x07)) != 0);
            ErrorInterrupt.Set(Flag(Control2, 8) && wasRefused);
        }

        private enum Phase { Idle, Started, Refused, Addressed, Data }

        private Phase phase;
        private int bytesLeft;
        private bool isRead, hasSent, wasRefused, hasSeenAddress;
        private readonly IDmaRouter dma;
        private readonly string receiveRequest, sendRequest;
        private readonly I2cTransfer transfer = new I2cTransfer();

        private const long Control1 = 0x00, Control2 = 0x04, Data = 0x10, Status1 = 0x14, Status2 = 0x18;
        private const uint Start = 1 << 8, Stop = 1 << 9;
    }
}
